//go:build interop

package interop

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gqtui/internal/llm/llmtest"
	"gqtui/internal/plan"
	"gqtui/internal/saved"
	"gqtui/internal/termtest"
	"gqtui/internal/testmodel"
)

func startExplorer(t *testing.T, model, state string) (*termtest.Terminal, *exec.Cmd) {
	t.Helper()
	command := exec.CommandContext(t.Context(), binary(t), model, "--backend", "cpu")
	command.Env = []string{"XDG_STATE_HOME=" + state}
	term := termtest.Start(t, command, termtest.Options{Width: 120, Height: 40})
	term.See("q quit")
	return term, command
}

// Each explorer is killed while it saves a burst of edits, one to a row. Its cursor tells how many it had shown.
func TestKilledExplorers(t *testing.T) {
	slow(t)
	const kills, rows = 40, 600
	tensors := make([]testmodel.Tensor, rows)
	for i := range tensors {
		tensors[i] = testmodel.Tensor{Name: fmt.Sprintf("t%03d.weight", i), Shape: []int{2, 256}}
	}
	model, random := testmodel.File(t, nil, tensors...), rand.New(rand.NewPCG(1, 2))
	cursor := func(screen string) (row int) {
		for _, counter := range rowCounter.FindAllStringSubmatch(screen, -1) {
			if counter[2] == strconv.Itoa(rows) {
				row, _ = strconv.Atoi(counter[1])
			}
		}
		return row
	}
	for killed := 0; killed < kills; {
		state := t.TempDir()
		term, _ := startExplorer(t, model, state)
		term.Type("vv")
		term.See("flat")
		term.Type(strings.Repeat("+j", rows))
		term.Until("an edit", func(screen string) bool { return cursor(screen) > 1 })
		time.Sleep(time.Duration(random.Int64N(int64(20 * time.Millisecond))))
		shown := cursor(term.Screen()) - 1
		term.Stop()

		t.Setenv("XDG_STATE_HOME", state)
		work := saved.Open(model, plan.Stored(llmtest.Open(t, model)))
		if work.Close(); work.At < shown || work.Notes != nil {
			t.Errorf("%d edits were shown and %d restored; %q", shown, work.At, work.Notes)
		}
		if work.At < rows {
			killed++
		}
		term, _ = startExplorer(t, model, state)
		term.Type("u")
		term.See("Undid")
		term.Stop()
	}
}

// The runtime takes SIGQUIT as it takes a panic that nothing recovers.
func TestACrashedExplorerRestoresTheTerminal(t *testing.T) {
	term, command := startExplorer(t, testmodel.Tiny().Dir(t), t.TempDir())
	must(t, command.Process.Signal(syscall.SIGQUIT))
	term.Exit()
}
