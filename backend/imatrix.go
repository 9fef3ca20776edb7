package backend

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"gqtui/internal/arch"
	"gqtui/internal/plan"
	"gqtui/internal/tune"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/imatrix"
)

// readImatrix sets the profile of each tensor that the file has an entry for.
func (r *longRun) readImatrix(file plan.File, profiles []*tune.Profile) error {
	file, err := file.Reread(plan.ReadImatrix)
	if err != nil {
		return err
	}
	matrix, err := imatrix.Parse([]byte(file.Content()))
	if err != nil {
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	found, missing := 0, []string{}
	for i, t := range r.Checkpoint.Tensors {
		entry, ok := matrix.Entries[t.GGUFName()]
		switch {
		case t.Weights == nil || len(t.Shape) < 2:
		case ok:
			if profiles[i], err = profileOf(t, entry); err != nil {
				return fmt.Errorf("%s is for another model: %w", file.Path, err)
			}
			found++
		case t.Layer != arch.NoLayer && t.Role != arch.Router && r.plan.Target().Quantizable(t):
			missing = append(missing, plan.DisplayName(t.Name))
		}
	}
	if found == 0 {
		return fmt.Errorf("%s is for another model: it names none of the tensors of %s", file.Path, r.Checkpoint.Name)
	}
	if len(missing) > 0 {
		r.notice(fmt.Sprintf("the imatrix has nothing for %d of the layers' weights, such as %s; they are encoded without it", len(missing), missing[0]))
	}
	return nil
}

func profileOf(t *checkpoint.Tensor, entry imatrix.Entry) (*tune.Profile, error) {
	experts, cols := 1, t.Shape[len(t.Shape)-1]
	if len(t.Shape) == 3 {
		experts = t.Shape[0]
	}
	if len(entry.Sums) != experts*cols || len(entry.Counts) != experts && len(entry.Counts) != 1 {
		return nil, fmt.Errorf("it has %d values for %s, which has %d inputs", len(entry.Sums), t.GGUFName(), experts*cols)
	}
	profile := new(tune.Profile)
	for expert := range experts {
		count, energy := entry.Counts[expert%len(entry.Counts)], entry.Sums[expert*cols:][:cols]
		if slices.Max(energy) == 0 {
			count = 0
		}
		for col := range energy {
			energy[col] /= max(count, 1)
		}
		profile.Counts, profile.Importance = append(profile.Counts, int(count)), append(profile.Importance, tune.Soften(energy)...)
	}
	profile.Energy = entry.Sums
	return profile, nil
}

// imatrix gives the entries that llama-imatrix would with --process-output.
func (c *calibration) imatrix(p plan.Plan) *imatrix.Matrix {
	m := &imatrix.Matrix{
		Datasets: []string{filepath.Base(cmp.Or(p.Tuning().Text.Path, "self-sampled"))},
		Chunks:   len(c.measured.Corpus), ChunkSize: len(c.measured.Corpus[0]), Entries: map[string]imatrix.Entry{},
	}
	for i, t := range p.Checkpoint().Tensors {
		profile := c.profiles[i]
		if profile == nil || len(profile.Energy) == 0 || t.Layer == arch.NoLayer && t.Role != arch.Head {
			continue
		}
		var entry imatrix.Entry
		for expert, count := range profile.Counts {
			entry.Counts = append(entry.Counts, float32(count))
			for _, energy := range profile.Energy[expert*t.Cols():][:t.Cols()] {
				entry.Sums = append(entry.Sums, energy*float32(count))
			}
		}
		m.Entries[t.GGUFName()] = entry
	}
	return m
}
