//go:build interop

package interop

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// startOllama runs a server of its own on loopback, and returns the program and its address.
func startOllama(t *testing.T) (program, address string) {
	t.Helper()
	if program = os.Getenv("GQTUI_OLLAMA"); program == "" {
		t.Skip("GQTUI_OLLAMA does not name an ollama")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address = "http://" + free.Addr().String()
	free.Close()
	for name, value := range map[string]string{"OLLAMA_HOST": address, "OLLAMA_MODELS": t.TempDir(), "HOME": t.TempDir(), "OLLAMA_NO_CLOUD": "1"} {
		t.Setenv(name, value)
	}
	server := exec.CommandContext(t.Context(), program, "serve")
	server.Cancel = func() error { return server.Process.Signal(os.Interrupt) }
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	for range 600 {
		if response, err := http.Get(address); err == nil {
			response.Body.Close()
			return program, address
		}
		time.Sleep(100 * time.Millisecond)
	}
	t.Fatal("ollama did not start")
	return "", ""
}

func TestOllamaAnswersFromTheModelfile(t *testing.T) {
	slow(t)
	const question = "What is the capital of France?"
	model := quantize(t, smolLM2, "my model.gguf", "--scheme", "q8_0", "--modelfile").path
	ours := decode[struct {
		Text         string
		PromptTokens []int `json:"prompt_tokens"`
	}](t, gqtui(t, "prompt", model, question, "--max-tokens", "7", "--json"))

	program, address := startOllama(t)
	execute(t, program, "create", "exported", "-f", strings.TrimSuffix(model, "gguf")+"Modelfile")
	request, _ := json.Marshal(map[string]any{
		"model": "exported", "stream": false, "keep_alive": 0, "messages": []any{map[string]string{"role": "user", "content": question}},
		"options": map[string]any{"temperature": 0, "repeat_penalty": 1, "num_predict": 7, "num_ctx": 256, "num_thread": 1},
	})
	response, err := http.Post(address+"/api/chat", "application/json", bytes.NewReader(request))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	theirs := decode[struct {
		Message      struct{ Content string }
		PromptTokens int `json:"prompt_eval_count"`
	}](t, string(reply))
	if theirs.Message.Content != ours.Text || theirs.PromptTokens != len(ours.PromptTokens) {
		t.Errorf("ollama gave %s; gqtui gave %q after %d tokens", reply, ours.Text, len(ours.PromptTokens))
	}
	t.Logf("%q after %d tokens", theirs.Message.Content, theirs.PromptTokens)
}
