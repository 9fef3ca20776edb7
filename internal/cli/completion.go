package cli

import (
	"github.com/spf13/cobra"

	"gqtui/internal/plan"
	"gqtui/ioformats/target"
	"gqtui/quant"
)

// completeValues lets a shell offer the values of each flag that takes a name.
func completeValues(root *cobra.Command) {
	for _, command := range append(root.Commands(), root) {
		for _, name := range []string{"scheme", "preset", "target", "method", "effort", "backend"} {
			// This fails only where the command lacks the flag, or has it from the root.
			_ = command.RegisterFlagCompletionFunc(name, func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
				return flagValues()[name], cobra.ShellCompDirectiveNoFileComp
			})
		}
	}
}

func flagValues() map[string][]string {
	values := map[string][]string{
		"method":  {quant.Search.String(), quant.Nearest.String(), quant.Calibrated.String()},
		"effort":  {plan.Quick.String(), plan.Normal.String(), plan.Max.String()},
		"backend": backends,
	}
	all := newCatalog(target.All())
	for _, scheme := range all.Schemes {
		values["scheme"] = append(values["scheme"], scheme.Name)
	}
	for _, preset := range all.Presets {
		values["preset"] = append(values["preset"], cobra.CompletionWithDesc(preset.Name, preset.About))
	}
	for _, target := range target.All() {
		values["target"] = append(values["target"], target.Name)
	}
	return values
}
