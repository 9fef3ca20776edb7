//go:build cgo && unix

package mlx

/*
#cgo linux LDFLAGS: -ldl
#include <stdlib.h>
#include "binding.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"sync"
	"unsafe"
)

// maxCachedBytes bounds the freed buffers that MLX keeps for reuse.
const maxCachedBytes = 256 << 20

// MLX ties a stream to the thread that made it, so one thread makes every call.
var calls = sync.OnceValue(func() chan<- func() {
	queue := make(chan func())
	go func() {
		runtime.LockOSThread()
		for call := range queue {
			call()
		}
	}()
	return queue
})

// scope holds the arrays that the running call has made.
var scope []array

// do runs work on MLX's thread, then frees the arrays that it made and did not
// retain. A failed MLX call panics there, and comes back as the error.
func do(work func()) error {
	done := make(chan error, 1)
	calls() <- func() {
		defer func() {
			failure := recover()
			freeScope()
			if failure != nil {
				done <- fmt.Errorf("MLX: %v", failure)
			}
			close(done)
		}()
		work()
	}
	return <-done
}

func freeScope() {
	for _, a := range scope {
		a.release()
	}
	scope = scope[:0]
}

// placeInSource ends each of mlx-c's messages.
var placeInSource = regexp.MustCompile(` at \S+:\d+$`)

func check() {
	if failure := C.take_failure(); failure != nil {
		panic(placeInSource.ReplaceAllString(C.GoString(failure), ""))
	}
}

// connect loads a library for the rest of the process, on its best device.
func connect(path string) (Library, error) {
	library := Library{Path: path, Device: "cpu"}
	// Some GPUs would otherwise multiply float32 with 10 bits of mantissa.
	if err := os.Setenv("MLX_ENABLE_TF32", "0"); err != nil {
		return library, err
	}
	var refusal error
	err := do(func() {
		name := C.CString(path)
		defer C.free(unsafe.Pointer(name))
		if reason := C.bind_library(name); reason != nil {
			refusal = errors.New(C.GoString(reason))
			return
		}
		library.Version = C.GoString(C.library_version())
		switch {
		case bool(C.has_metal()):
			library.Device, library.GPU = "metal", true
		case bool(C.has_cuda()):
			library.Device, library.GPU = "cuda", true
		}
		C.open_stream(C.bool(library.GPU))
		C.limit_cache(maxCachedBytes)
		check()
	})
	if err = errors.Join(refusal, err); err == nil {
		findRevisions()
	}
	return library, err
}
