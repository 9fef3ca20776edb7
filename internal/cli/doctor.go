package cli

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"gqtui/backend/mlx"
	"gqtui/internal/config"
	"gqtui/internal/saved"
	"gqtui/internal/simd"
	"gqtui/internal/store"
	"gqtui/ioformats/hub"
	"gqtui/views"
)

type diagnosis struct {
	Version         string            `json:"version"`
	Platform        string            `json:"platform"`
	Threads         int               `json:"threads"`
	Device          string            `json:"device"`
	InstructionSets []string          `json:"instruction_sets"`
	MLX             mlxStatus         `json:"mlx"`
	Folders         map[string]string `json:"folders"`
	TuningBytes     int64             `json:"tuning_bytes"`
	TuningCap       int64             `json:"tuning_cap_bytes"`
}

type mlxStatus struct {
	Usable  bool   `json:"usable"`
	Problem string `json:"problem,omitempty"`
	Library string `json:"library,omitempty"`
	Version string `json:"version,omitempty"`
	Device  string `json:"device,omitempty"`
	Tested  bool   `json:"tested"`
}

func (a *app) doctor() *cobra.Command {
	return &cobra.Command{
		Use:        "doctor",
		Short:      "Show the version, devices, instruction sets and folders in use",
		Args:       arguments(),
		SuggestFor: []string{"version"},
		RunE: func(*cobra.Command, []string) error {
			device, err := a.openDevice()
			if err != nil {
				return err
			}
			tuning, err := store.Default()
			if err != nil {
				return err
			}
			state, _ := saved.Root() // it is empty if the user has no home
			d := diagnosis{
				Version: version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, Threads: a.threads,
				Device: device.Name(), InstructionSets: instructionSets(), MLX: findMLX(),
				Folders:     map[string]string{"hub": hub.CacheDir(), "cache": mlx.CacheDir(), "tuning": tuning.Dir, "state": state, "config": filepath.Dir(config.Path())},
				TuningBytes: tuning.Bytes(), TuningCap: tuning.Cap,
			}
			return a.print(d, d.write)
		},
	}
}

func instructionSets() (names []string) {
	for _, set := range simd.Supported() {
		names = append(names, set.String())
	}
	return names
}

func findMLX() mlxStatus {
	library, err := mlx.Find()
	if err != nil {
		return mlxStatus{Problem: err.Error()}
	}
	return mlxStatus{Usable: true, Library: library.Path, Version: library.Version, Device: library.Device, Tested: library.Tested}
}

func (s mlxStatus) String() string {
	if !s.Usable {
		return "not usable"
	}
	text := fmt.Sprintf("%s on %s, from %s", s.Version, s.Device, s.Library)
	if !s.Tested {
		text += "; it passes its check, but this version and device are untested"
	}
	return text
}

func (d diagnosis) write(p *page) {
	p.table([]string{"gqtui", fmt.Sprintf("%s, %s, %s", d.Version, d.Platform, runtime.Version())}, [][]string{
		{"device in use", d.Device + ", " + counted(d.Threads, "thread")},
		{"instruction sets", strings.Join(d.InstructionSets, " ")},
		{"MLX", d.MLX.String()},
		{"hub cache", d.Folders["hub"]},
		{"saved work", d.Folders["state"]},
		{"config file", config.Path()},
		{"checks of MLX", d.Folders["cache"]},
		{"tuning cache", fmt.Sprintf("%s, %s of at most %s", d.Folders["tuning"], views.Bytes(d.TuningBytes), views.Bytes(d.TuningCap))},
	})
	if d.MLX.Problem != "" {
		p.gap()
		for line := range strings.Lines(d.MLX.Problem) {
			p.line("%s", strings.TrimSpace(line))
		}
	}
}
