package tui

import (
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"gqtui/backend"
)

// A pump brings the worker's events to the program. They wait in an inbox, since
// a message is dropped if the program has ended.
type pump struct {
	inbox   chan []backend.Event
	touched chan struct{} // by a key or the mouse
}

// arrived says that a batch of events is in the inbox.
type arrived struct{}

func newPump() pump { return pump{make(chan []backend.Event, 1), make(chan struct{}, 1)} }

// run passes on at once what the user waits for. Other news is gathered, to spare a slow connection.
func (p pump) run(events <-chan []backend.Event, program *tea.Program) {
	const attention, calm = 300 * time.Millisecond, 150 * time.Millisecond
	isToken := func(e backend.Event) bool {
		_, ok := e.Report.(backend.Token)
		return ok
	}
	touched := time.Now()
	for batch := range events {
		p.inbox <- batch
		program.Send(arrived{})
		if time.Since(touched) < attention || slices.ContainsFunc(batch, isToken) {
			continue
		}
		select {
		case <-p.touched:
			touched = time.Now()
		case <-time.After(calm):
		}
	}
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
