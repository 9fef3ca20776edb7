// Package cli holds gqtui's commands, and their text and JSON reports.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"

	"gqtui/internal/simd"
	"gqtui/views"
)

// The exit statuses.
const (
	exitDone = iota
	exitFailed
	exitUsage
	exitBroken
)

// Main runs the process's command line and returns its exit status.
func Main() int {
	// The collector then works harder as a container fills. Elsewhere there is no limit to find.
	_, _ = memlimit.Set()
	ctx, stop := untilSignalled()
	defer stop()
	return run(ctx, os.Args[1:], os.Stdout, os.Stderr)
}

func untilSignalled() (context.Context, context.CancelFunc) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	// A later signal ends the process at once. Shells and timeout(1) send two
	// together, and the second of those must not cut the cleaning up short.
	context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, stop) })
	return ctx, stop
}

// interruptible returns when ctx ends, even if read is waiting on a pipe or a terminal.
func interruptible[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}

// An app is one run of the program: its streams and the flags of every command.
type app struct {
	stdout io.Writer
	log    *log

	json    bool
	threads int
	backend string
	base    string
	against string // the explorer's
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{stdout: stdout, log: &log{out: stderr}}
	root := a.root()
	refuseRepeats(root)
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for the process's own
	root.SetOut(stdout)
	root.SetErr(stderr)
	accepted := false // whatever fails before this is set is a fault of the command line
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		err := a.checkFlags(command.Flags())
		if accepted = err == nil; accepted {
			err = simd.CheckSetting()
		}
		return err
	}
	command, err := root.ExecuteContextC(ctx)
	a.log.clear()
	switch {
	case err == nil:
		return exitDone
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "gqtui: interrupted")
		return exitFailed
	}
	fmt.Fprintln(stderr, "gqtui:", views.SafeText(err.Error()))
	if errors.Is(err, errBroken) {
		return exitBroken
	}
	if accepted && !isUsage(err) {
		return exitFailed
	}
	fmt.Fprintf(stderr, "See '%s --help'.\n", command.CommandPath())
	return exitUsage
}

func (a *app) root() *cobra.Command {
	root := a.explorer()
	root.Version, root.SilenceErrors, root.SilenceUsage = version(), true, true
	root.AddCommand(a.inspect(), a.schemes(), a.stats(), a.quantize(), a.release(), a.fit(), a.imatrix(), a.prompt(), a.eval(), a.check(), a.cache(), a.doctor())

	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print one JSON object, or nothing on failure")
	flags.IntVar(&a.threads, "threads", cores, "work on `N` threads, and not on every core that the process may use")
	flags.StringVar(&a.backend, "backend", autoBackend, "the `device`: cpu, mlx, or auto for MLX only where it has a GPU")
	flags.StringVar(&a.base, "base", "", "merge an adapter into this `model`, and not the one that it names")
	flags.BoolVarP(&a.log.quiet, "quiet", "q", false, "no progress and no notes")
	flags.BoolVarP(&a.log.verbose, "verbose", "v", false, "add the device, timings, whole metadata values, and every tensor or token")
	root.SetFlagErrorFunc(explainValue)
	completeValues(root)
	return root
}

func init() { cobra.EnableCommandSorting = false }

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
