// Package child runs a job in a second copy of this program, so that a crash,
// a hang or runaway memory there is an ordinary error here.
package child

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
	"time"
)

const jobVariable = "GQTUI_CHILD_JOB"

// A Job is a function whose argument and result cross processes as JSON.
type Job[In, Out any] struct {
	Name  string
	Limit time.Duration
	Work  func(In) (Out, error)
}

type reply[Out any] struct {
	Result Out
	Error  string
}

// Serve does the work and exits if this process was started for the job, and
// returns otherwise. Call it from init, which test binaries run too.
func (j Job[In, Out]) Serve() {
	if os.Getenv(jobVariable) != j.Name {
		return
	}
	// The parent may be killed before it can enforce the limit.
	time.AfterFunc(2*j.Limit, func() { os.Exit(1) })
	var in In
	var answer reply[Out]
	err := json.NewDecoder(os.Stdin).Decode(&in)
	if err == nil {
		answer.Result, err = j.Work(in)
	}
	if err != nil {
		answer.Error = err.Error()
	}
	if json.NewEncoder(os.Stdout).Encode(answer) != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

// Run does the work in a child process, which is killed at the time limit.
func (j Job[In, Out]) Run(in In) (Out, error) {
	var answer reply[Out]
	request, err := json.Marshal(in)
	if err != nil {
		return answer.Result, err
	}
	output, err := j.start(request)
	if err != nil {
		return answer.Result, err
	}
	// A C library may have printed before the reply, which is the last line.
	output = bytes.TrimSpace(output)
	if json.Unmarshal(output[bytes.LastIndexByte(output, '\n')+1:], &answer) != nil {
		return answer.Result, errors.New("it ended without an answer")
	}
	if answer.Error != "" {
		return answer.Result, errors.New(answer.Error)
	}
	return answer.Result, nil
}

func (j Job[In, Out]) start(request []byte) ([]byte, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), j.Limit)
	defer cancel()
	command := exec.CommandContext(ctx, program)
	command.Env = append(os.Environ(), jobVariable+"="+j.Name, "GOTRACEBACK=none")
	command.Stdin = bytes.NewReader(request)
	output, err := command.Output()

	var exit *exec.ExitError
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, fmt.Errorf("it ran for more than %v", j.Limit)
	case errors.As(err, &exit):
		cause, _, _ := strings.Cut(strings.TrimSpace(string(exit.Stderr)), "\n")
		return nil, fmt.Errorf("it crashed (%w): %.200q", exit, cause)
	}
	return output, err
}

// LimitMemory ends a child that comes to use more than so many bytes.
func LimitMemory(limit int) {
	debug.SetMaxStack(limit / 16)
	go func() {
		var usage runtime.MemStats
		for range time.Tick(10 * time.Millisecond) {
			if runtime.ReadMemStats(&usage); usage.HeapAlloc > uint64(limit) {
				panic(fmt.Sprintf("more than %d MiB of memory in use", limit>>20))
			}
		}
	}()
}
