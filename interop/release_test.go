//go:build interop

package interop

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"gqtui/internal/termtest"
)

// enterClone goes into a clone of what is committed, tags it, and returns the tag.
func enterClone(t *testing.T) string {
	t.Helper()
	clone := t.TempDir()
	execute(t, "git", "clone", "--quiet", "file://"+strings.TrimSpace(execute(t, "git", "rev-parse", "--show-toplevel").stdout), clone)
	t.Chdir(clone)
	const tag = "v1.999.0"
	execute(t, "git", "tag", tag)
	return tag
}

// checkInstalled uses a program as someone would who has just installed it.
func checkInstalled(t *testing.T, program, version string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for want, args := range map[string][]string{
		"gqtui version " + version + "\n": {"--version"},
		"Paris":                           {"prompt", smolLM2, "What is the capital of France?", "--max-tokens", "12"},
		"Wrote x.gguf":                    {"quantize", smolLM2, "--preset", "q4_k_m", "-o", "x.gguf"},
	} {
		if got := execute(t, program, args...).stdout; !strings.Contains(got, want) {
			t.Errorf("%q printed %q, without %q", args, got, want)
		}
	}
	terminal := termtest.Start(t, exec.CommandContext(t.Context(), program, smolLM2), termtest.Options{Width: 120, Height: 36})
	terminal.See("embed_tokens")
	terminal.Type("q")
	if status := terminal.Exit(); status != 0 {
		t.Errorf("the explorer ended with %d", status)
	}
}

func TestGoInstallFromAClone(t *testing.T) {
	slow(t)
	version, folder := enterClone(t), t.TempDir()
	t.Setenv("GOBIN", folder)
	execute(t, "go", "install", "-buildvcs=auto", ".") // the default, whatever GOFLAGS says
	checkInstalled(t, filepath.Join(folder, "gqtui"), version)
}

func TestPackages(t *testing.T) {
	slow(t)
	goreleaser := os.Getenv("GQTUI_GORELEASER")
	if _, err := exec.LookPath("dpkg-deb"); err != nil || goreleaser == "" {
		t.Skip("this needs dpkg-deb, and a goreleaser in GQTUI_GORELEASER")
	}
	version, archive, deb := enterClone(t), t.TempDir(), t.TempDir()
	execute(t, goreleaser, "release", "--snapshot")
	built := "dist/*_linux_" + runtime.GOARCH
	execute(t, "sh", "-c", "tar -xf "+built+`.tar.gz -C "$0" && dpkg-deb -x `+built+`.deb "$1" && cd dist && sha256sum -c checksums.txt`, archive, deb)
	share := filepath.Join(deb, "usr/share")
	for name, at := range map[string]struct{ program, man, completion, licenses string }{
		"archive": {archive + "/gqtui", archive + "/man", archive + "/completions/gqtui.bash", archive + "/licenses"},
		"deb":     {deb + "/usr/bin/gqtui", share + "/man/man1", share + "/bash-completion/completions/gqtui", share + "/doc/gqtui/licenses"},
	} {
		t.Run(name, func(t *testing.T) {
			checkInstalled(t, at.program, version)
			checkLicenses(t, at.program, at.licenses)
			execute(t, "grep", "-q", "modelfile", at.man+"/gqtui-quantize.1")
			execute(t, "bash", "-c", `. "$0" && complete -p gqtui`, at.completion)
		})
	}
}

// checkLicenses wants a folder for Go and for each module that is linked in.
func checkLicenses(t *testing.T, program, folder string) {
	t.Helper()
	info, err := buildinfo.ReadFile(program)
	if err != nil || len(info.Deps) == 0 || !exists(filepath.Join(folder, "go", "LICENSE")) {
		t.Fatalf("%s lists no modules, or Go's licence is missing: %v", program, err)
	}
	for _, module := range info.Deps {
		if !exists(filepath.Join(folder, module.Path)) {
			t.Errorf("no licence for %s", module.Path)
		}
	}
}
