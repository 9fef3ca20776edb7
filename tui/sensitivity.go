package tui

import (
	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/ioformats/target"
	"gqtui/views"
)

// A sensitivity is the rough effects on KL that are worked out unasked, and that serve until the model is calibrated.
type sensitivity struct {
	job     backend.JobID
	target  *target.Target // that the job is for, or nil
	effects map[*target.Target]plan.Effects
}

// follow stops for a calibration, which needs the memory and gives better figures.
func (s *sensitivity) follow(w *backend.Worker, wanted *target.Target) {
	if _, tried := s.effects[wanted]; tried {
		wanted = nil
	}
	if wanted == s.target {
		return
	}
	if w.Cancel(s.job); wanted != nil {
		s.job = w.Submit(backend.Sense{Target: wanted})
	} else {
		s.job = 0
	}
	s.target = wanted
}

// take reports whether there are new effects. A failure is not shown, since nobody asked.
func (s *sensitivity) take(report backend.Report) bool {
	sensed, ok := report.(backend.Sensed)
	if ok || failure(report) != nil {
		s.effects[s.target] = sensed.Effects
	}
	return ok
}

// askSensitivity comes after the first KL has been asked for, to which it then yields.
func (m *model) askSensitivity() {
	var wanted *target.Target
	if m.damage.job != 0 && m.damage.Certainty != views.Failed && m.tuning == nil && m.export == nil && m.calibrated() == nil {
		wanted = m.plan.Target()
	}
	m.sensitivity.follow(m.Worker, wanted)
}
