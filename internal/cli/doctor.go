package cli

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"gqtui/internal/simd"
	"gqtui/ioformats/hub"
)

type diagnosis struct {
	Version         string            `json:"version"`
	Platform        string            `json:"platform"`
	Threads         int               `json:"threads"`
	Device          string            `json:"device"`
	InstructionSets []string          `json:"instruction_sets"`
	Folders         map[string]string `json:"folders"`
}

func (a *app) doctor() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Show the devices, instruction sets and folders in use",
		Args:  arguments(),
		RunE: func(*cobra.Command, []string) error {
			device, err := a.openDevice()
			if err != nil {
				return err
			}
			d := diagnosis{
				Version: version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, Threads: a.threads,
				Device: device.Name(), InstructionSets: instructionSets(), Folders: map[string]string{"hub": hub.CacheDir()},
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

func (d diagnosis) write(p *page) {
	p.table([]string{"gqtui", fmt.Sprintf("%s, %s, %s", d.Version, d.Platform, runtime.Version())}, [][]string{
		{"device in use", d.Device + ", " + counted(d.Threads, "thread")},
		{"instruction sets", strings.Join(d.InstructionSets, " ")},
		{"hub cache", d.Folders["hub"]},
	})
}
