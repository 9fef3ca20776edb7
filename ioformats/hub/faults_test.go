package hub

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func answering(status int, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if header != nil {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
	}
}

// A download of one file takes four requests: the commit, the list, the redirect and the bytes.
const requestsOfADownload = 4

// disturbed starts a hub at which so many requests go wrong, from a given one on.
func disturbed(t *testing.T, first, count int32, fault http.HandlerFunc) {
	t.Helper()
	var seen atomic.Int32
	startHub(t, map[string]string{"model.safetensors": weights}).disturb = func(w http.ResponseWriter, r *http.Request) bool {
		n := seen.Add(1) - 1
		if n >= first && n < first+count {
			fault(w, r)
		}
		return n >= first && n < first+count
	}
}

func TestPassingFaultsAreRiddenOut(t *testing.T) {
	for name, fault := range map[string]http.HandlerFunc{
		"drop": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"cut": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1000000")
			_, _ = io.WriteString(w, weights[:9])
		},
		"throttle": answering(http.StatusTooManyRequests, "RateLimit", `"api";r=0;t=0`),
		"overload": answering(http.StatusServiceUnavailable),
	} {
		t.Run(name, func(t *testing.T) {
			for request := range int32(requestsOfADownload) {
				disturbed(t, request, 2, fault)
				mustDownload(t)
			}
		})
	}
}

func TestLastingFaultsAreNamedAndTheNextRunWorks(t *testing.T) {
	for want, fault := range map[string]http.HandlerFunc{
		"try again in 4m0s": answering(http.StatusTooManyRequests, "RateLimit", `"resolvers";r=0;t=240`),
		"try again in 1m0s": answering(http.StatusTooManyRequests, "Retry-After", "60"),
		"HF_TOKEN":          answering(http.StatusNotFound),
		"gated":             answering(http.StatusForbidden, "X-Error-Code", "GatedRepo"),
		"disabled":          answering(http.StatusForbidden, "X-Error-Message", "Access to this resource is disabled."),
	} {
		for request := range int32(requestsOfADownload) {
			disturbed(t, request, 1, fault)
			wantFailure(t, "o/m", want)
			mustDownload(t)
		}
	}
	disturbed(t, 0, maxRetries+1, answering(http.StatusBadGateway))
	wantFailure(t, "o/m", "HTTP 502")
	mustDownload(t)
}

func TestAStallIsGivenUpOrTakenUp(t *testing.T) {
	stall := func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, weights[:5000])
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
	disturbed(t, 0, 1, stall)
	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1")
	wantFailure(t, "o/m", "no answer for 1s")

	disturbed(t, requestsOfADownload-1, 1, stall)
	m, _, err := locate(t.Context(), "o/m")
	check(t, err)
	m.client.patience /= 30
	check(t, m.download(t.Context(), nil))
	mustDownload(t)
}

func TestNoListedPathLeavesTheSnapshot(t *testing.T) {
	for _, name := range []string{"/model.safetensors", "a/../../model.safetensors", "a/../model.safetensors", "a\n.gguf", strings.Repeat("a", 5000)} {
		startHub(t, map[string]string{name: "x"})
		wantFailure(t, "o/m", "cannot be a file")
		if _, err := os.Stat(CacheDir()); err == nil {
			t.Errorf("%q wrote to the cache", name)
		}
	}
}

func TestAnExpiredTokenIsNeededOnlyForAGatedModel(t *testing.T) {
	for _, gated := range []bool{false, true} {
		startHub(t, map[string]string{"model.safetensors": weights}).disturb = func(w http.ResponseWriter, r *http.Request) bool {
			refuses := r.Header.Get("Authorization") != "" || gated && strings.Contains(r.URL.Path, "/resolve/")
			if refuses {
				answering(http.StatusUnauthorized, "X-Error-Code", "GatedRepo")(w, r)
			}
			return refuses
		}
		if gated {
			wantFailure(t, "o/m", "log in again")
		} else {
			mustDownload(t)
		}
	}
}

func TestALicenceThatTheCacheLacksIsFetchedIfItCanBe(t *testing.T) {
	h := startHub(t, map[string]string{"model.safetensors": weights, "LICENSE": "terms"})
	dir, err := Download(t.Context(), "o/m", nil)
	if err = errors.Join(err, os.RemoveAll(filepath.Join(dir, "../../blobs", sha256Of("terms")))); err != nil {
		t.Fatal(err)
	}
	for _, reachable := range []bool{false, true} {
		h.disturb = func(w http.ResponseWriter, _ *http.Request) bool {
			if !reachable {
				w.WriteHeader(http.StatusForbidden)
			}
			return !reachable
		}
		_, err := Download(t.Context(), "o/m", nil)
		if text, _ := os.ReadFile(filepath.Join(dir, "LICENSE")); err != nil || (string(text) == "terms") != reachable {
			t.Errorf("reachable %v: got %q, %v", reachable, text, err)
		}
	}
}
