package tui

import (
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"gqtui/internal/termtest"
	"gqtui/internal/testmodel"
	"gqtui/ioformats"
	"gqtui/views"
)

// A program is the real binary, and its arguments.
type program struct{ binary, model string }

var standardWindow = termtest.Options{Width: 80, Height: 24}

func (p program) start(t *testing.T, window termtest.Options, env ...string) (*termtest.Terminal, *exec.Cmd) {
	t.Helper()
	command := exec.CommandContext(t.Context(), p.binary, strings.Fields(p.model)...)
	command.Dir, command.Env = t.TempDir(), env
	return termtest.Start(t, command, window), command
}

func TestInATerminal(t *testing.T) {
	p := program{filepath.Join(t.TempDir(), "gqtui"), testmodel.Tiny().Dir(t)}
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", p.binary, "..").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Run("open, edit, undo, prompt and export", p.wholeJourney)
	t.Run("a signal", p.signal)
	t.Run("a window with no size", p.noSize)
	t.Run("a terminal that answers late", p.lateAnswer)
	t.Run("colours", p.colours)
	t.Run("the model is cut short", p.cutModel)
	t.Run("suspending", p.suspend)
	t.Run("looking closer, with keys of one's own", p.lookCloser)
	t.Run("a kill", p.kill)
	t.Run("two explorers", p.twoExplorers)
	t.Run("a damaged save and a changed model", p.badSaves)
	t.Run("by the footer's hints alone", p.byHintsAlone)
	t.Run("selecting, redoing and completing", p.acting)
	t.Run("a hang-up during a fit", p.hangUp)
	t.Run("starting with no model", p.chooseModel)
	t.Run("the mouse, the clipboard, pasting and ASCII", p.conveniences)
}

func (p program) wholeJourney(t *testing.T) {
	term, command := p.start(t, standardWindow)
	term.See("q4_k_m")
	term.Type("/up_proj\r")
	term.See("mlp.up_proj ×2")
	term.Type("+")
	term.See("q4_1 for mlp.up_proj ×2: +")
	term.Type("+")
	term.See("q5_k for mlp.up_proj ×2: +")
	term.Type("+u")
	term.See("Undid")

	term.Type("pHello\r")
	term.See("same for")

	term.Type("e\x15out.gguf")
	promised := term.Find(`(?s)out\.gguf .*\(([\d,]+) bytes\)`)
	term.Type("\r")
	term.See("Wrote out.gguf")
	term.Type("\rq")
	if status := term.Exit(); status != 0 {
		t.Errorf("exit status %d", status)
	}

	written, err := ioformats.Open(t.Context(), filepath.Join(command.Dir, "out.gguf"), ioformats.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer written.Close()
	if size := views.Integer(written.Bytes); size != promised {
		t.Errorf("%s bytes were promised, and %s written", promised, size)
	}
	if scheme := written.Tensor("model.layers.1.mlp.up_proj.weight").Scheme; scheme != "q5_k" {
		t.Errorf("up_proj was written as %s, and the screen said q5_k", scheme)
	}
	p.checkCommand(t, term.Received(), command.Dir)
}

// checkCommand runs the command that was printed on leaving, and expects the same file.
func (p program) checkCommand(t *testing.T, printed, dir string) {
	t.Helper()
	line, _, _ := strings.Cut(printed[strings.LastIndex(printed, "gqtui quantize"):], "\r")
	again := exec.CommandContext(t.Context(), "sh", "-c", filepath.Dir(p.binary)+"/"+line)
	again.Dir = t.TempDir()
	if out, err := again.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", line, err, out)
	}
	if read(t, filepath.Join(dir, "out.gguf")) != read(t, filepath.Join(again.Dir, "out.gguf")) {
		t.Errorf("%s wrote another file than the explorer did", line)
	}
}

func (p program) signal(t *testing.T) {
	term, command := p.start(t, standardWindow)
	term.See("Tensors")
	term.Type("-")
	term.See("edited")
	if err := command.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if status := term.Exit(); status != 1 {
		t.Errorf("exit status %d", status)
	}
	if !strings.Contains(term.Received(), "--set embed_tokens=") {
		t.Errorf("the edit was lost without a word:\n%s", term.Screen())
	}
}

func (p program) noSize(t *testing.T) {
	term, _ := p.start(t, termtest.Options{})
	term.See("q quit")
	term.Resize(20, 5)
	term.See("Window too small")
	term.Resize(200, 50)
	term.See("Plan")
	term.Type("q")
	term.Exit()
}

func (p program) lateAnswer(t *testing.T) {
	term, _ := p.start(t, termtest.Options{Width: 80, Height: 24, Mute: true})
	term.See("Tensors")
	term.Type("/\x1b]11;rgb:ffff/ffff/ffff\x07\x1b[?2026;2$yembed")
	term.See("/embed")
}

func (p program) colours(t *testing.T) {
	depths := []*regexp.Regexp{
		regexp.MustCompile(`\x1b\[([\d;]*;)?(3[0-8]|9[0-7])[;m]`), regexp.MustCompile(`[34]8;[25];`), regexp.MustCompile(`[34]8;2;`),
	}
	const none, basic, indexed, full = 0, 1, 2, 3
	for env, want := range map[string]int{
		"NO_COLOR=yes": none, "TERM=xterm": basic, "TERM=unheard-of": basic, "TERM=screen": indexed, "TERM=tmux-256color": indexed, "COLORTERM=truecolor": full,
	} {
		term, _ := p.start(t, standardWindow, "COLORTERM=", env)
		term.See("❯")
		term.Until("colour with "+env, func(string) bool { return want == none || depths[want-1].MatchString(term.Received()) })
		if want < full && depths[want].MatchString(term.Received()) {
			t.Errorf("%s got more colours than it has", env)
		}
		term.Stop()
	}
}

func (p program) cutModel(t *testing.T) {
	p.model = testmodel.Tiny().Dir(t)
	term, _ := p.start(t, standardWindow)
	term.See("Tensors")
	term.Type("-")
	term.See("edited")
	if err := os.Truncate(filepath.Join(p.model, "model.safetensors"), 4096); err != nil {
		t.Fatal(err)
	}
	term.Type("e\r")
	term.See("Nothing was written")
	term.Type("\x03")
	term.Exit()
	if !strings.Contains(term.Received(), "--set embed_tokens=") {
		t.Errorf("the edit was lost:\n%s", term.Screen())
	}
}

func (p program) kill(t *testing.T) {
	state := "XDG_STATE_HOME=" + t.TempDir()
	term, _ := p.start(t, standardWindow, state)
	term.See("Tensors")
	term.Type("/up_proj\r+")
	term.See("q4_1 for")
	term.Stop()

	p.model += " --scheme q8_0"
	term, _ = p.start(t, standardWindow, state)
	term.See("the command line's plan")
	term.Type("uu")
	term.See("Undid q4_1 for mlp.up_proj")
}

func (p program) hangUp(t *testing.T) {
	state := "XDG_STATE_HOME=" + t.TempDir()
	term, _ := p.start(t, standardWindow, state)
	term.See("Tensors")
	term.Type("f4 bpw\t\tquick\r")
	term.Find("(connection drops|fit to 4 bpw:)") // a starved test may not look until it is over
	term.HangUp()

	term, _ = p.start(t, standardWindow, state)
	term.See("The fit to 4 bpw has finished")
	term.Type("\ru")
	term.See("Undid fit to 4 bpw")
}

func (p program) chooseModel(t *testing.T) {
	state, model := "XDG_STATE_HOME="+t.TempDir(), p.model
	broken := filepath.Join(t.TempDir(), "broken.gguf")
	if err := os.WriteFile(broken, []byte("not a model at all"), 0o600); err != nil {
		t.Fatal(err)
	}
	p.model = ""
	term, _ := p.start(t, standardWindow, state)
	term.See("Open a model")
	term.Type(broken + "\r")
	term.Until("the error", func(screen string) bool {
		// The name shows as soon as it is typed, and keys sent while that screen closes are dropped.
		refused := strings.Contains(strings.Join(strings.Fields(screen), " "), "is not a safetensors")
		return refused && strings.Contains(screen, "broken.gguf") && strings.Contains(screen, "esc quit")
	})
	term.Type(model + "/\r")
	term.See("Tensors")
	term.Type("q")
	term.Exit()

	term, _ = p.start(t, standardWindow, state)
	term.See("opened ")
	term.Type("\r")
	term.See("Tensors")
}

func (p program) conveniences(t *testing.T) {
	p.model += " --ascii"
	term, _ := p.start(t, standardWindow)
	term.See("Tensors")
	term.Type("\x1b[<0;10;6M\x1b[<0;10;6m\x1b[<65;10;6M")
	term.See("- 4/")
	term.Type("/\x1b[200~down_proj\x1b[201~\r-y")
	term.See("clipboard")
	if command := copied(term); !strings.Contains(command, "down_proj=") {
		t.Errorf("copied %q", command)
	}
	if at := strings.IndexFunc(term.Received(), func(r rune) bool { return r > '~' }); at >= 0 {
		t.Errorf("not ASCII: %.40q", term.Received()[at:])
	}
}

func (p program) suspend(t *testing.T) {
	shell := exec.CommandContext(t.Context(), "sh", "-i")
	shell.Dir, shell.Env = t.TempDir(), []string{"PS1=ready:", "ENV="}
	term := termtest.Start(t, shell, standardWindow)
	term.Type(p.binary + " " + p.model + "\r")
	term.See("Tensors")
	term.Type("-\x1a")
	term.Until("the shell", func(screen string) bool { return strings.Count(screen, "ready:") == 2 })
	term.Type("fg\r")
	term.See("Tensors")
	term.Type("u")
	term.See("Undid")
	term.Type("q")
	term.Until("the shell", func(screen string) bool { return strings.Count(screen, "ready:") == 3 })
}

func (p program) lookCloser(t *testing.T) {
	settings := t.TempDir()
	write(t, filepath.Join(settings, "gqtui", "config.toml"), "theme = 'light'\nkeys.map = 'n'")
	term, _ := p.start(t, standardWindow, "XDG_CONFIG_HOME="+settings)
	term.See("Tensors")
	follow(term, [][2]string{
		{"S\rusual\r", "Took the snapshot usual"},
		{"njl-", "for layers.1.self_attn.q_proj"},
		{"d", "stored = code"},
		{"qSj\r\r", "both on the same text"},
		{"q:metadata\rhidden_size", "config.hidden_size"},
	})
}

// follow types each step's keys, and waits for its text.
func follow(term *termtest.Terminal, steps [][2]string) {
	for _, step := range steps {
		term.Type(step[0])
		term.See(step[1])
	}
}

func (p program) twoExplorers(t *testing.T) {
	state := "XDG_STATE_HOME=" + t.TempDir()
	first, _ := p.start(t, standardWindow, state)
	follow(first, [][2]string{{"", "Tensors"}, {"/up_proj\r+", "q4_1 for"}})
	second, _ := p.start(t, standardWindow, state)
	follow(second, [][2]string{{"", "a copy of another"}, {"/gate_proj\r+", "q4_1 for mlp.gate_proj"}})
	follow(first, [][2]string{{"+", "q5_k for"}})
	first.Stop()
	second.Stop()

	third, _ := p.start(t, standardWindow, state)
	follow(third, [][2]string{{"", "Restored your latest work"}, {"Sj\r\r", "both on the same text"}, {"", "mlp.gate_proj ×2"}, {"", "mlp.up_proj ×2"}})
}

func (p program) badSaves(t *testing.T) {
	p.model = testmodel.Tiny().Dir(t)
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	session := func(steps ...[2]string) {
		term, _ := p.start(t, standardWindow, "XDG_STATE_HOME="+os.Getenv("XDG_STATE_HOME"))
		follow(term, steps)
		term.Stop()
	}
	session([2]string{"", "Tensors"}, [2]string{"/up_proj\r++", "q5_k for"})
	file := stateFiles(t, "work-*")[0]
	write(t, file, strings.TrimSuffix(read(t, file), "}\n"))
	session([2]string{"", "Your saved work is damaged"}, [2]string{"\ru", "Undid q4_1 for"})
	config := filepath.Join(p.model, "config.json")
	write(t, config, read(t, config)+"\n")
	session([2]string{"", "files have changed"}, [2]string{"\rS", "before the model changed"})
}

func (p program) byHintsAlone(t *testing.T) {
	term, _ := p.start(t, standardWindow)
	follow(term, [][2]string{
		{"", "M map"}, {"M", "f fit"}, {"f", "empty shows the curve"}, {"\t\tquick", "enter confirm"}, {"\r", "enter fit this size"},
		{"\r", "✓ fit to"}, {"", "e export"}, {"e", "Free space"}, {"\r", "y copy a command"}, {"y", "Ollama"}, {"\r", "clipboard"},
	})
	if command := copied(term); !strings.HasPrefix(command, "llama-cli -m tiny-") {
		t.Errorf("copied %q", command)
	}
}

func (p program) acting(t *testing.T) {
	term, command := p.start(t, standardWindow)
	write(t, filepath.Join(command.Dir, "recipes", "large.toml"), "preset = 'q8_0'")
	follow(term, [][2]string{
		{"", "Tensors"}, {"/role:query,key 1-\ra", "2 marked"}, {"+", "q4_1 for 2 marked"}, {"u", "Undid"}, {":redo\r", "Redid q4_1"},
		{"or\t\t", "recipes/large.toml"}, {"\r", "✓ recipe"}, {"?", "Changing the plan"},
	})
}

// copied waits for what the program sends to the clipboard.
func copied(term *termtest.Terminal) string {
	sequence := regexp.MustCompile(`\x1b]52;c;([\w+/=]+)[\a\x1b]`)
	term.Until("the copy", func(string) bool { return sequence.MatchString(term.Received()) })
	text, _ := base64.StdEncoding.DecodeString(sequence.FindStringSubmatch(term.Received())[1])
	return string(text)
}
