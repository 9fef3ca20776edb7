package backend

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
)

// A fault is the runtime's error for a bad address, as in a mapping whose file has shrunk.
type fault interface {
	error
	Addr() uintptr
}

// guard turns a panic of this goroutine into an error, so that the terminal and the user's work survive it.
func guard(model string, do func() error) (err error) {
	debug.SetPanicOnFault(true)
	defer func() {
		if value := recover(); value != nil {
			if err, _ = value.(fault); err == nil {
				err = fmt.Errorf("internal error: %v\n%s", value, debug.Stack())
			}
		}
		if _, ok := errors.AsType[fault](err); ok {
			err = fmt.Errorf("%s: a file of this model was shortened or became unreadable while in use; restore it and open it again", model)
		}
	}()
	return do()
}

// verdict fails a job whose source changed under it, whatever the job made of that.
func (w *Worker) verdict(job Job, err error) error {
	switch job.(type) {
	case Size, Foresee, Export: // the first two read no weights, and an export looks before it commits
		if err == nil {
			return nil
		}
	}
	return cmp.Or(w.checkpoint.Changed(), err)
}
