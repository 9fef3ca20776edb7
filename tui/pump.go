package tui

import (
	"os"
	"slices"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/term"

	"gqtui/backend"
)

// A pump brings the worker's events to the program. They wait in an inbox, since
// a message is dropped if the program has ended.
type pump struct {
	inbox   chan []backend.Event
	touched chan struct{} // by a key or the mouse
	output  *countedOutput
}

// arrived says that a batch of events is in the inbox.
type arrived struct{}

// A countedOutput is the terminal, with a count of the bytes that it is sent.
type countedOutput struct {
	term.File
	sent atomic.Int64
}

func (o *countedOutput) Write(data []byte) (int, error) {
	o.sent.Add(int64(len(data)))
	return o.File.Write(data)
}

func newPump() pump {
	return pump{make(chan []backend.Event, 1), make(chan struct{}, 1), &countedOutput{File: os.Stdout}}
}

func (p pump) options() []tea.ProgramOption {
	return []tea.ProgramOption{tea.WithFilter(p.filter), tea.WithOutput(p.output)}
}

// run passes on at once what the user waits for. Other news is gathered, to spare a slow connection.
func (p pump) run(events <-chan []backend.Event, program *tea.Program) {
	const attention, between = 300 * time.Millisecond, 10 * time.Millisecond
	touched := time.Now()
	for batch := range events {
		before := p.output.sent.Load()
		p.deliver(batch, program)
		if time.Since(touched) < attention || slices.ContainsFunc(batch, isToken) {
			time.Sleep(between)
		} else if !p.rest(before) {
			touched = time.Now()
		}
	}
}

// deliver hands a batch over in parts, so that a key never waits for more than one.
func (p pump) deliver(batch []backend.Event, program *tea.Program) {
	const mostAtOnce = 8192
	for part := range slices.Chunk(batch, mostAtOnce) {
		p.inbox <- part
		program.Send(arrived{})
	}
}

func isToken(e backend.Event) bool {
	_, ok := e.Report.(backend.Token)
	return ok
}

// rest lets the frame be drawn, and waits until its bytes are paid for. It reports whether nobody cut that short.
func (p pump) rest(sentBefore int64) bool {
	const calm, bytesPerSecond = 150 * time.Millisecond, 6000
	pause := func(d time.Duration) bool {
		select {
		case <-p.touched:
			return false
		case <-time.After(d):
			return true
		}
	}
	return pause(calm) && pause(time.Duration(p.output.sent.Load()-sentBefore)*time.Second/bytesPerSecond-calm)
}

// filter sees each message just before the model does.
func (p pump) filter(_ tea.Model, msg tea.Msg) tea.Msg {
	switch msg.(type) {
	case arrived:
		return <-p.inbox
	case tea.KeyPressMsg, tea.MouseMsg, tea.PasteMsg:
		select {
		case p.touched <- struct{}{}:
		default:
		}
	}
	return msg
}
