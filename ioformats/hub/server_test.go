package hub

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	testCommit = "0123456789abcdef0123456789abcdef01234567"
	testToken  = "test-token"
)

func init() { firstPause = time.Microsecond }

// A testHub serves the repository o/m as the real hub does: its listing comes
// in pages, and its weights from another host.
type testHub struct {
	files map[string]string
	// intercept may answer in place of the storage host.
	intercept func(w http.ResponseWriter, r *http.Request) bool
	// disturb may answer in place of either host.
	disturb func(w http.ResponseWriter, r *http.Request) bool

	mutex    sync.Mutex
	requests []string // "hub|storage PATH RANGE AUTHORIZATION"
}

func startHub(t *testing.T, files map[string]string) *testHub {
	t.Helper()
	h := &testHub{files: files}
	storage := httptest.NewServer(h.logged("storage", http.HandlerFunc(h.serveFile)))
	routes := http.NewServeMux()
	routes.HandleFunc("/api/models/o/m/revision/{revision}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"sha": %q}`, testCommit)
	})
	routes.HandleFunc("/api/models/o/m/tree/"+testCommit, h.serveTree)
	routes.HandleFunc("/o/m/resolve/"+testCommit+"/{file...}", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, storage.URL+"/"+r.PathValue("file")+"?signature=secret", http.StatusFound)
	})
	hub := httptest.NewServer(h.logged("hub", routes))
	t.Cleanup(hub.Close)
	t.Cleanup(storage.Close)
	for name, value := range map[string]string{
		"HF_ENDPOINT": hub.URL, "HF_HOME": t.TempDir(), "HF_TOKEN": testToken, "HUGGING_FACE_HUB_TOKEN": "", "HF_TOKEN_PATH": "",
		"HF_HUB_CACHE": "", "HUGGINGFACE_HUB_CACHE": "", "HF_HUB_OFFLINE": "", "TRANSFORMERS_OFFLINE": "", "HF_HUB_DOWNLOAD_TIMEOUT": "",
		"HF_HUB_DISABLE_IMPLICIT_TOKEN": "",
	} {
		t.Setenv(name, value)
	}
	return h
}

func (h *testHub) logged(host string, handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mutex.Lock()
		h.requests = append(h.requests, strings.Join([]string{host, r.URL.Path, r.Header.Get("Range"), r.Header.Get("Authorization")}, " "))
		h.mutex.Unlock()
		if h.disturb == nil || !h.disturb(w, r) {
			handler.ServeHTTP(w, r)
		}
	})
}

// seen returns the requests so far that start with a prefix.
func (h *testHub) seen(prefix string) []string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(h.requests), func(request string) bool { return !strings.HasPrefix(request, prefix) })
}

func (h *testHub) serveTree(w http.ResponseWriter, r *http.Request) {
	names := slices.Sorted(maps.Keys(h.files))
	from, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
	to := min(from+2, len(names))
	if to < len(names) {
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?cursor=%d>; rel="next"`, r.Host, r.URL.Path, to))
	}
	var page []map[string]any
	for _, name := range names[from:to] {
		content := h.files[name]
		id := sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content))
		item := map[string]any{"type": "file", "path": name, "size": len(content), "oid": fmt.Sprintf("%x", id)}
		if !strings.HasSuffix(name, ".json") {
			item["lfs"] = map[string]any{"oid": sha256Of(content), "size": len(content)}
		}
		page = append(page, item)
	}
	if err := json.NewEncoder(w).Encode(page); err != nil {
		panic(err)
	}
}

func (h *testHub) serveFile(w http.ResponseWriter, r *http.Request) {
	if h.intercept == nil || !h.intercept(w, r) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(h.files[r.URL.Path[1:]]))
	}
}

func sha256Of(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }
