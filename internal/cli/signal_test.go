package cli

import (
	"context"
	"errors"
	"os"
	"syscall"
	"testing"
)

func TestSignalsThatComeTogetherOnlyCancel(t *testing.T) {
	ctx, _ := untilSignalled() // left to stop itself, as the last signal may still be on its way
	for range 50 {
		if err := syscall.Kill(os.Getpid(), syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		<-ctx.Done()
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		t.Errorf("got %v", ctx.Err())
	}
}
