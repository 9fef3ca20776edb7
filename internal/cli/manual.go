package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Commands returns the tree of commands as the manual shows it: a flag's DefValue is the
// name of its value, such as FILE, and any default is part of its Usage.
func Commands() *cobra.Command {
	root := (&app{log: &log{out: io.Discard}}).root()
	root.PersistentFlags().VisitAll(describe)
	for _, command := range append(root.Commands(), root) {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if root.PersistentFlags().Lookup(flag.Name) == nil {
				describe(flag)
			}
		})
	}
	return root
}

func describe(flag *pflag.Flag) {
	value, usage := pflag.UnquoteUsage(flag)
	// The default of --threads would be that of the machine that writes the manual.
	if !slices.Contains([]string{"", "0", "false", "[]"}, flag.DefValue) && flag.Name != "threads" {
		usage += fmt.Sprintf(" (default %s)", flag.DefValue)
	}
	if flag.Usage = usage; value != "" {
		flag.DefValue = strings.ToUpper(value)
	}
}
