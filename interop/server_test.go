//go:build interop

package interop

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// askServer starts llama-server on a model, and returns its answer to one request.
func askServer(tb testing.TB, environment []string, route string, request any, args ...string) string {
	tb.Helper()
	socket, log := filepath.Join(scratch, "server.sock"), new(bytes.Buffer)
	server := exec.CommandContext(tb.Context(), filepath.Join(setting(tb, "GQTUI_LLAMA_BIN"), "llama-server"), append(args, "--host", socket, "--no-warmup", "-t", "2")...)
	server.Env, server.Stdout, server.Stderr = append(os.Environ(), environment...), log, log
	must(tb, server.Start())
	stop := func() {
		_ = server.Process.Kill()
		_ = server.Wait()
		_ = os.Remove(socket)
	}
	defer stop()
	client := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}}
	for range 600 {
		response, err := client.Do(succeed(http.NewRequestWithContext(tb.Context(), http.MethodPost, "http://server"+route, bytes.NewReader(succeed(json.Marshal(request))))))
		if err == nil {
			body := succeed(io.ReadAll(response.Body))
			if response.Body.Close(); response.StatusCode != http.StatusServiceUnavailable {
				return string(body)
			}
		}
		time.Sleep(50 * time.Millisecond)
	}
	stop()
	tb.Fatalf("llama-server did not answer:\n%s", tail(log.String()))
	return ""
}
