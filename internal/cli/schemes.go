package cli

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"gqtui/internal/plan"
	"gqtui/ioformats/target"
	"gqtui/views"
)

type catalog struct {
	Schemes []*schemeEntry `json:"schemes"`
	Presets []*presetEntry `json:"presets"`
}

type schemeEntry struct {
	Name          string   `json:"name"`
	BitsPerWeight float64  `json:"bits_per_weight"`
	Block         int      `json:"block"`
	Targets       []string `json:"targets"`
}

type presetEntry struct {
	Name    string   `json:"name"`
	About   string   `json:"about"`
	Targets []string `json:"targets"`
}

func (a *app) schemes() *cobra.Command {
	var only string
	command := &cobra.Command{
		Use:   "schemes",
		Short: "List the schemes and the presets",
		Args:  arguments(),
		RunE: func(*cobra.Command, []string) error {
			targets := target.All()
			if only != "" {
				to, err := plan.ParseTarget(only)
				if err != nil {
					return err
				}
				targets = []*target.Target{to}
			}
			c := newCatalog(targets)
			return a.print(c, c.write)
		},
	}
	command.Flags().StringVar(&only, "target", "", "list only those that this `target` holds")
	return command
}

func newCatalog(targets []*target.Target) catalog {
	c := catalog{Schemes: []*schemeEntry{{Name: plan.KeepName, Block: 1}}}
	schemes, presets := map[string]*schemeEntry{}, map[string]*presetEntry{}
	for _, target := range targets {
		c.Schemes[0].Targets = append(c.Schemes[0].Targets, target.Name)
		for _, s := range target.Schemes() {
			if schemes[s.Name] == nil {
				schemes[s.Name] = &schemeEntry{Name: s.Name, BitsPerWeight: s.BitsPerWeight(), Block: s.Block}
				c.Schemes = append(c.Schemes, schemes[s.Name])
			}
			schemes[s.Name].Targets = append(schemes[s.Name].Targets, target.Name)
		}
		for _, preset := range plan.Presets(target) {
			if presets[preset.Name] == nil {
				presets[preset.Name] = &presetEntry{Name: preset.Name, About: preset.About}
				c.Presets = append(c.Presets, presets[preset.Name])
			}
			presets[preset.Name].Targets = append(presets[preset.Name].Targets, target.Name)
		}
	}
	// Those that go anywhere lead, and the rest stay with their first target.
	everywhere := func(s *schemeEntry) int { return len(s.Targets) / len(targets) }
	slices.SortStableFunc(c.Schemes, func(a, b *schemeEntry) int { return cmp.Compare(everywhere(b), everywhere(a)) })
	return c
}

func (c catalog) write(p *page) {
	var schemes, presets [][]string
	for _, s := range c.Schemes {
		bits, block := "as is", ""
		if s.BitsPerWeight > 0 {
			bits = views.Bits(s.BitsPerWeight)
		}
		if s.Block > 1 {
			block = strconv.Itoa(s.Block)
		}
		schemes = append(schemes, []string{s.Name, bits, block, targetList(s.Targets)})
	}
	for _, preset := range c.Presets {
		presets = append(presets, []string{preset.Name, targetList(preset.Targets), preset.About})
	}
	p.table([]string{"scheme", ">bpw", ">block", "targets"}, schemes)
	p.table([]string{"preset", "targets", "mix"}, presets)
	p.gap()
	p.line("A row must hold whole blocks. A tensor whose rows do not gets a substitute.")
}

func targetList(names []string) string {
	if len(names) == len(target.All()) {
		return "all"
	}
	return strings.Join(names, ", ")
}
