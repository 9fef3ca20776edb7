package backend

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
)

func TestWorkYieldsOnlyToMoreUrgentWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var turns turns
		leave := turns.enter(firstKL)
		passed := make(chan priority, priorities)
		for p := range priorities {
			go func() {
				if turns.wait(t.Context(), p) == nil {
					passed <- p
				}
			}()
		}
		if synctest.Wait(); len(passed) != 3 {
			t.Errorf("%d priorities passed", len(passed))
		}
		leave()
		if synctest.Wait(); len(passed) != int(priorities) {
			t.Errorf("%d priorities passed in the end", len(passed))
		}
	})
}

func TestMailboxKeepsOnlyTheLatestProgress(t *testing.T) {
	m := newMailbox()
	defer m.close()
	const steps = 100000
	for done := range int64(steps + 1) {
		m.post(Event{1, Progress{Writing, done, steps}})
	}
	m.post(Event{1, Done{}})
	var events []Event
	for len(events) == 0 || events[len(events)-1].Report != (Done{}) {
		events = append(events, <-m.out...)
	}
	if len(events) > 3 || events[len(events)-2].Report != (Progress{Writing, steps, steps}) {
		t.Errorf("got %v", events)
	}
}

func TestGuardTurnsAPanicIntoAnError(t *testing.T) {
	if err := guard("model", func() error { panic(errors.New("broken")) }); err == nil || !strings.Contains(err.Error(), "broken") {
		t.Errorf("got %v", err)
	}
}
