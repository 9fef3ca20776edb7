package views

import (
	"testing"
	"time"
)

func TestCountdownLeavesOutWhatWasDoneBefore(t *testing.T) {
	var c Countdown
	for _, step := range []struct {
		task     string
		at, left time.Duration
		done     float64
	}{
		{"a", 0, 0, 0},
		{"a", 500 * time.Millisecond, 0, 0.5},
		{"a", 10500 * time.Millisecond, 10 * time.Second, 0.75},
		{"b", 11 * time.Second, 0, 0},
		{"b", 13 * time.Second, 6 * time.Second, 0.25},
	} {
		if left := c.Left(step.task, step.done, time.Unix(0, 0).Add(step.at)); left != step.left {
			t.Errorf("%+v: got %v", step, left)
		}
	}
}
