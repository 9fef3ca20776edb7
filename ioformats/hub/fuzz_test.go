package hub

import (
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
)

// A cannedHub answers from memory. Only the first page of its list has the headers.
type cannedHub struct {
	commit, list string
	header       http.Header
}

func (h cannedHub) RoundTrip(request *http.Request) (*http.Response, error) {
	body, header := "[]", http.Header{}
	if strings.Contains(request.URL.Path, "/revision/") {
		body = h.commit
	} else if request.URL.RawQuery == "recursive=true" {
		body, header = h.list, h.header
	}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(strings.NewReader(body))}, nil
}

// FuzzReplies checks that no id and no reply leads to a file outside the model's snapshot.
func FuzzReplies(f *testing.F) {
	const commit = `{"sha": "` + testCommit + `"}`
	f.Add("o/m", commit, `[{"type": "file", "path": "model-00001-of-00002.safetensors", "size": 1, "lfs": {"oid": "`+testCommit+`"}},
		{"type": "file", "path": "model.safetensors.index.json"}, {"type": "file", "path": "config.json"}]`, `<http://hub.invalid/x?cursor=2>; rel="next"`)
	f.Add("o/m@refs/pr/1:q8_0", commit, `[{"type": "directory", "path": "Q8_0"}, {"type": "file", "path": "Q8_0/m-Q8_0.gguf"}]`, `"api";r=0;t=3`)
	for name, value := range map[string]string{"HF_ENDPOINT": "http://hub.invalid", "HF_HUB_CACHE": f.TempDir(), "HF_HOME": f.TempDir(), "HF_HUB_OFFLINE": "0"} {
		f.Setenv(name, value)
	}
	network := http.DefaultTransport
	f.Cleanup(func() { http.DefaultTransport = network })
	f.Fuzz(func(t *testing.T, id, commit, list, text string) {
		header := http.Header{"Link": {text}, "Retry-After": {text}, "Ratelimit": {text}, "X-Error-Code": {text}}
		if busy, _ := errors.AsType[busyError](refusal(&http.Response{StatusCode: http.StatusTooManyRequests, Header: header})); busy.wait > maxWait {
			t.Errorf("would wait for %v", busy.wait)
		}
		http.DefaultTransport = cannedHub{commit, list, header} // so that no request leaves the process
		m, _, err := locate(t.Context(), id)
		if err != nil {
			return
		}
		folder := filepath.Join(CacheDir(), m.cache.name) + "/"
		if !strings.HasPrefix(m.cache.in("refs", m.revision), folder+"refs") {
			t.Errorf("the revision %q leaves %s", m.revision, folder)
		}
		for _, name := range m.choice.files() {
			if !strings.HasPrefix(m.cache.snapshot(m.commit, name), folder+"snapshots/"+m.commit+"/") {
				t.Errorf("%q leaves the snapshot", name)
			}
		}
	})
}
