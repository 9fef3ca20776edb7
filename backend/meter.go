package backend

import "sync"

// A meter adds up a stage's progress from many threads.
type meter struct {
	report func(Report)

	mutex    sync.Mutex
	progress Progress
	told     int64
}

func newMeter(stage Stage, done, total int64, report func(Report)) *meter {
	m := &meter{report: report, progress: Progress{stage, done, total}, told: done}
	report(m.progress)
	return m
}

// add reports every thousandth of the total, so that small steps make no garbage.
func (m *meter) add(done int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.progress.Done += done
	if p := m.progress; p.Done == p.Total || (p.Done-m.told)*1000 >= p.Total {
		m.told = p.Done
		m.report(p)
	}
}
