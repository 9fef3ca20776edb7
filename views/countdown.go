package views

import "time"

// A Countdown tells how long a task has left, from the pace that it has kept.
type Countdown struct {
	task         string
	began, since time.Time
	from         float64
}

// Left takes the share of a task that is done by now. It returns 0 until the pace is known.
func (c *Countdown) Left(task string, done float64, now time.Time) time.Duration {
	if task != c.task {
		*c = Countdown{task: task, began: now}
	}
	// A task that resumes leaps ahead at first.
	if now.Sub(c.began) < time.Second {
		c.since, c.from = now, done
	}
	taken := now.Sub(c.since)
	if taken < time.Second || done <= c.from {
		return 0
	}
	return time.Duration(float64(taken) * (1 - done) / (done - c.from))
}
