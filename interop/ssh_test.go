//go:build interop

package interop

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gqtui/internal/shell"
	"gqtui/internal/termtest"
	"gqtui/internal/testmodel"
	"gqtui/ioformats"
)

// An sshServer is an sshd of the test's own on 127.0.0.1, which knows one throwaway key.
type sshServer struct{ folder, port string }

func startSSHServer(t *testing.T) sshServer {
	t.Helper()
	const sshd = "/usr/sbin/sshd"
	if !exists(sshd) {
		t.Skip("SKIPPING the SSH scenario: install openssh-server")
	}
	s := sshServer{folder: t.TempDir()}
	for _, key := range []string{"host", "user"} {
		succeed(exec.CommandContext(t.Context(), "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", s.file(key)).Output())
	}
	listener := succeed(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	_, s.port, _ = net.SplitHostPort(address)
	listener.Close()

	arguments := []string{"-e", "-f", os.DevNull, "-h", s.file("host")}
	for _, option := range []string{
		"ListenAddress=" + address, "AuthorizedKeysFile=" + s.file("user.pub"), "AuthenticationMethods=publickey",
		"DisableForwarding=yes", "PidFile=none", "StrictModes=no", "UsePAM=no",
	} {
		arguments = append(arguments, "-o", option)
	}
	if out, err := exec.CommandContext(t.Context(), sshd, append(arguments, "-t")...).CombinedOutput(); err != nil {
		t.Skipf("SKIPPING the SSH scenario: sshd cannot run here: %s", out)
	}
	server := exec.CommandContext(t.Context(), sshd, append(arguments, "-D")...)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	for range 200 {
		if connection, err := net.Dial("tcp", address); err == nil {
			connection.Close()
			return s
		}
		time.Sleep(50 * time.Millisecond)
	}
	t.Fatal("sshd never listened")
	return s
}

func (s sshServer) file(name string) string { return filepath.Join(s.folder, name) }

// explore runs the explorer through a new connection, with the server's folder as its home.
func (s sshServer) explore(t *testing.T, model string) *termtest.Terminal {
	t.Helper()
	folder := shell.Line(s.folder)
	remote := fmt.Sprintf("cd %s && env -i TERM=$TERM HOME=%s %s %s", folder, folder, shell.Line(binary(t)), shell.Line(model))
	client := exec.CommandContext(t.Context(), "ssh", "-tt", "-F", "none", "-i", s.file("user"), "-p", s.port,
		"-o", "IdentitiesOnly=yes", "-o", "IdentityAgent=none", "-o", "BatchMode=yes",
		"-o", "UserKnownHostsFile="+s.file("known"), "-o", "StrictHostKeyChecking=accept-new", "127.0.0.1", remote)
	return termtest.Start(t, client, termtest.Options{Width: 80, Height: 24})
}

func TestAWholeJobThroughSSHWithTheConnectionCut(t *testing.T) {
	slow(t)
	server, model := startSSHServer(t), testmodel.Tiny().Dir(t)
	term := server.explore(t, model)
	term.See("f fit")
	term.Type("pHello there\r")
	term.See("same for")
	term.Type("xf800kB\r")
	term.Find("(connection drops|fit to 800 kB:)") // a starved test may not look until it is over
	term.Stop()

	term = server.explore(t, model)
	term.See("The fit to 800 kB has finished")
	term.Type("\r/0.mlp.down\r+")
	term.See("for layers.0.mlp.down_proj")
	term.Type("e\x15out.gguf\r")
	term.Find(`(Refining +[━─]|Wrote out.gguf)`)
	term.Stop()

	term = server.explore(t, model)
	term.Until("the export's report", func(screen string) bool {
		return strings.Contains(screen, "The export to") && strings.Contains(screen, "finished")
	})
	term.Type("\ru")
	term.See("for layers.0.mlp.down_proj")
	term.Type("r")
	term.See("Hello there")
	term.Type("q")
	if status := term.Exit(); status != 0 {
		t.Errorf("exit status %d", status)
	}
	succeed(ioformats.Open(t.Context(), server.file("out.gguf"), ioformats.Options{})).Close()
}
