package hub

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

var weights = strings.Repeat("0123456789", 100_000)

func repository() map[string]string {
	return map[string]string{
		"config.json": `{"a": 1}`, "tokenizer.json": `{"b": 2}`, "model.safetensors": weights,
		"pytorch_model.bin": "pickle", "onnx/config.json": "{}", "consolidated.safetensors": "again",
	}
}

func inCache(parts ...string) string {
	return filepath.Join(CacheDir(), "models--o--m", filepath.Join(parts...))
}

func mustDownload(t *testing.T) string {
	t.Helper()
	folder, err := Download(t.Context(), "o/m", nil)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(filepath.Join(folder, "model.safetensors")); string(got) != weights {
		t.Fatalf("got %d bytes of weights, %v", len(got), err)
	}
	return folder
}

func wantFailure(t *testing.T, id string, parts ...string) {
	t.Helper()
	_, err := Download(t.Context(), id, nil)
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDownloadLaysOutTheStandardCache(t *testing.T) {
	h := startHub(t, repository())
	var last Progress
	folder, err := Download(t.Context(), "o/m", func(p Progress) { last = p })
	check(t, err)
	if folder != inCache("snapshots", testCommit) || last.Done != last.Total || last.Total != int64(len(weights))+16 {
		t.Errorf("got %s after %+v", folder, last)
	}
	if target, _ := os.Readlink(filepath.Join(folder, "model.safetensors")); target != "../../blobs/"+sha256Of(weights) {
		t.Errorf("the weights link to %q", target)
	}
	if ref, _ := os.ReadFile(inCache("refs", "main")); string(ref) != testCommit {
		t.Errorf("main is %q", ref)
	}
	if fetched := h.seen("storage"); len(fetched) != 3 {
		t.Errorf("fetched %q", fetched)
	}
}

func TestTokenGoesToTheHubAlone(t *testing.T) {
	h := startHub(t, repository())
	t.Setenv("HF_TOKEN", "")
	check(t, save(filepath.Join(home(), "token"), []byte(testToken+"\r\n")))
	mustDownload(t)
	for _, request := range h.seen("") {
		if strings.HasSuffix(request, "Bearer "+testToken) != strings.HasPrefix(request, "hub") {
			t.Errorf("wrong authorization: %s", request)
		}
	}
}

func TestTokenCanBeWithheld(t *testing.T) {
	h := startHub(t, repository())
	t.Setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
	mustDownload(t)
	if requests := strings.Join(h.seen(""), "\n"); strings.Contains(requests, testToken) {
		t.Errorf("the requests were\n%s", requests)
	}
}

func TestAnOnlyTokenizerIsNotSpare(t *testing.T) {
	startHub(t, map[string]string{"model.safetensors": weights, "tokenizer.model": "pieces"})
	check(t, os.Remove(filepath.Join(mustDownload(t), "tokenizer.model")))
	_, err := os.Stat(filepath.Join(mustDownload(t), "tokenizer.model"))
	check(t, err)
}

func TestCachedModelNeedsNoNetwork(t *testing.T) {
	h := startHub(t, repository())
	folder := mustDownload(t)
	before := len(h.seen(""))
	mustDownload(t)
	check(t, os.RemoveAll(inCache("trees"))) // as older versions of huggingface_hub leave it
	mustDownload(t)
	remote, err := Browse(t.Context(), "o/m@"+testCommit)
	check(t, err)
	if after := len(h.seen("")); after != before || remote.Path != folder {
		t.Errorf("%d more requests, path %q", after-before, remote.Path)
	}
}

func TestPartlyCachedModelIsCompleted(t *testing.T) {
	startHub(t, repository())
	tokenizer := filepath.Join(mustDownload(t), "tokenizer.json")
	check(t, errors.Join(os.Remove(tokenizer), os.Truncate(inCache("blobs", sha256Of(weights)), 5)))
	t.Setenv("HF_HUB_OFFLINE", "yes")
	wantFailure(t, "o/m", "tokenizer.json", "HF_HUB_OFFLINE")
	t.Setenv("HF_HUB_OFFLINE", "0")
	mustDownload(t)
	_, err := os.Stat(tokenizer)
	check(t, err)
}

func TestPartialBlobIsResumedOrReplaced(t *testing.T) {
	for partial, wantRequests := range map[string]int{weights[:1000]: 1, strings.Repeat("x", 1000): 2} {
		h := startHub(t, repository())
		check(t, save(inCache("blobs", sha256Of(weights)+".incomplete"), []byte(partial)))
		mustDownload(t)
		if got := h.seen("storage /model"); len(got) != wantRequests || !strings.Contains(got[0], "bytes=1000-") {
			t.Errorf("requests were %q", got)
		}
	}
}

func TestBrokenConnectionIsTakenUp(t *testing.T) {
	for _, ignoresRanges := range []bool{false, true} {
		h := startHub(t, map[string]string{"model.safetensors": weights})
		h.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if r.Header.Get("Range") == "" {
				_, _ = io.WriteString(w, weights[:5000])
				return true
			}
			if ignoresRanges {
				r.Header.Del("Range")
			}
			return false
		}
		mustDownload(t)
		if got := h.seen("storage"); len(got) != 2 || !strings.Contains(got[1], "bytes=5000-") {
			t.Errorf("requests were %q", got)
		}
	}
}

func TestAHugeFileComesInParts(t *testing.T) {
	defer func(usual int64) { largestReply = usual }(largestReply)
	largestReply = 100_000
	h := startHub(t, map[string]string{"model.safetensors": weights})
	mustDownload(t)
	if got := h.seen("storage"); len(got) != 10 || !strings.Contains(got[1], "bytes=100000-199999") {
		t.Errorf("requests were %q", got)
	}
}

func TestWrongBytesNeverEnterTheCache(t *testing.T) {
	h := startHub(t, map[string]string{"model.safetensors": weights})
	h.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
		_, _ = io.WriteString(w, "x"+weights[1:])
		return true
	}
	wantFailure(t, "o/m", "model.safetensors", "hash")
	if blobs, _ := os.ReadDir(inCache("blobs")); len(blobs) > 0 {
		t.Errorf("left %v", blobs)
	}
}

func TestCancellingKeepsWhatArrived(t *testing.T) {
	h := startHub(t, map[string]string{"model.safetensors": weights})
	h.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		_, _ = io.WriteString(w, weights[:50_000])
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		return true
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var done int64
	_, err := Download(ctx, "o/m", func(p Progress) {
		if done = p.Done; done > 0 {
			cancel()
		}
	})
	if !errors.Is(err, context.Canceled) || !hasSize(inCache("blobs", sha256Of(weights)+".incomplete"), done) {
		t.Errorf("got %v after %d bytes", err, done)
	}
}

func TestConcurrentDownloadsShareOneTransfer(t *testing.T) {
	h := startHub(t, repository())
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			if _, err := Download(t.Context(), "o/m", nil); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if got := h.seen("storage /model"); len(got) != 1 {
		t.Errorf("requests were %q", got)
	}
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	h := startHub(t, repository())
	wantFailure(t, "o/other", "o/other", "404", "HF_TOKEN")
	h.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("X-Error-Code", "GatedRepo")
		w.WriteHeader(http.StatusForbidden)
		return true
	}
	wantFailure(t, "o/m", "gated")
	startHub(t, map[string]string{"../../model.safetensors": "x"})
	wantFailure(t, "o/m", "cannot be a file")
}

func TestBrowseReadsRangesAndWritesNothing(t *testing.T) {
	h := startHub(t, repository())
	remote, err := Browse(t.Context(), "o/m")
	check(t, err)
	file := remote.Files[len(remote.Files)-1]
	for _, offset := range []int64{0, 8, firstReadAhead - 3, file.Size - 10} {
		got := make([]byte, 10)
		if _, err := file.ReadAt(got, offset); err != nil || string(got) != weights[offset:offset+10] {
			t.Errorf("at %d: %q, %v", offset, got, err)
		}
	}
	if n, err := file.ReadAt(make([]byte, 10), file.Size-4); n != 4 || !errors.Is(err, io.EOF) {
		t.Errorf("past the end: %d, %v", n, err)
	}
	if _, err := os.Stat(CacheDir()); err == nil || len(h.seen("storage")) != 3 {
		t.Errorf("cache: %v, requests %q", err, h.seen("storage"))
	}
}

func TestOneSetOfWeightsIsChosen(t *testing.T) {
	const ggufs = "m-Q4_K_M.gguf m-Q4_K.gguf Q8_0/m-Q8_0-00001-of-00002.gguf Q8_0/m-Q8_0-00002-of-00002.gguf mmproj-F16.gguf config.json"
	const shards = "model.safetensors.index.json model-00001-of-00002.safetensors model-00002-of-00002.safetensors"
	for _, c := range []struct{ files, selector, want string }{
		{shards + " consolidated.safetensors original/model.safetensors", "", shards},
		{shards + " model.safetensors", "", "model.safetensors"},
		{"model.safetensors config.json vae/config.json vae/x.safetensors", "vae", "vae/config.json vae/x.safetensors"},
		{ggufs + " m-F16.gguf m-BF16.gguf", "", "m-BF16.gguf"},
		{ggufs, "q4_k", "m-Q4_K.gguf"},
		{ggufs, "q8_0", "Q8_0/m-Q8_0-00001-of-00002.gguf Q8_0/m-Q8_0-00002-of-00002.gguf"},
		{ggufs, "", ""},
		{ggufs, "q2_k", ""},
		{"pytorch_model.bin training_args.bin optimizer.pt", "", "pytorch_model.bin"},
		{"pytorch_model.bin model.safetensors LICENSE 1_Pooling/config.json logs/LICENSE", "", "1_Pooling/config.json LICENSE model.safetensors"},
		{"adapter_model.safetensors adapter_config.json checkpoint-9/adapter_model.safetensors", "", "adapter_config.json adapter_model.safetensors"},
		{"adapter_model.safetensors model.safetensors", "", ""},
		{"adapter_model.safetensors model.safetensors", "model.safetensors", "model.safetensors"},
	} {
		files := listing{}
		for name := range strings.FieldsSeq(c.files) {
			files[name] = entry{}
		}
		got, err := choose(files, c.selector)
		if !slices.Equal(got.files(), strings.Fields(c.want)) || (err != nil) != (c.want == "") {
			t.Errorf("%q of %s: got %q, %v", c.selector, c.files, got.files(), err)
		}
	}
}

func TestCacheIsNeverRelative(t *testing.T) {
	for _, name := range []string{"HOME", "HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME"} {
		t.Setenv(name, "")
	}
	if !filepath.IsAbs(CacheDir()) {
		t.Errorf("the cache is %s", CacheDir())
	}
}

func TestIsID(t *testing.T) {
	for word, want := range map[string]bool{
		"openai-community/gpt2": true, "a/b-0.5B@refs/pr/1:Q4_K_M": true, "a/b:x.gguf": true,
		"gpt2": false, "dir/x.gguf": false, "./a": false, "/a/b": false, "a/b/c": false, "a/b@../../x": false, "a--b/c": false,
	} {
		if IsID(word) != want {
			t.Errorf("IsID(%q) is not %v", word, want)
		}
	}
}
