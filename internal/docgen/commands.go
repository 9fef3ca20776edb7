package main

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gqtui/internal/cli"
)

// commandTables has the list of commands, the flags that they share, and each one's own.
func commandTables() map[string]string {
	root := cli.Commands()
	stats, _, _ := root.Find([]string{"stats"})
	plan := ownFlags(stats) // it takes a PLAN and nothing else
	tables := map[string]string{"flags of all": flagTable(root.PersistentFlags(), nil), "flags of PLAN": flagTable(plan, nil)}
	var rows [][]string
	for _, command := range descendants(root) {
		rows = append(rows, []string{code(strings.TrimSuffix(command.UseLine(), " [flags]")), command.Short})
		if own := flagTable(ownFlags(command), plan); own != "" {
			tables["flags of "+command.Name()] = own
		}
	}
	tables["commands"] = table([]string{"Command", "Does"}, rows)
	return tables
}

// ownFlags leaves out those of every command, and keeps the order of --help.
func ownFlags(command *cobra.Command) *pflag.FlagSet {
	own := pflag.NewFlagSet(command.Name(), pflag.ContinueOnError)
	own.SortFlags = false
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if command.Root().PersistentFlags().Lookup(flag.Name) == nil {
			own.AddFlag(flag)
		}
	})
	return own
}

func descendants(command *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{command}
	for _, child := range command.Commands() {
		all = append(all, descendants(child)...)
	}
	return all
}

var flagName = regexp.MustCompile(`--[a-z-]+`)

// flagTable only names the flags that a command has of a PLAN, and not even that if it has them all.
func flagTable(flags, plan *pflag.FlagSet) string {
	var rows [][]string
	var ofPlan []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if plan != nil && plan.Lookup(flag.Name) != nil && plan.Lookup(flag.Name).Usage == flag.Usage {
			ofPlan = append(ofPlan, code("--"+flag.Name))
		} else {
			rows = append(rows, flagRow(flag))
		}
	})
	if ofPlan != nil && flags.Lookup("preset") == nil {
		rows = append(rows, []string{strings.Join(ofPlan, ", "), "As in a [PLAN](#plan)."})
	}
	if rows == nil {
		return ""
	}
	return table([]string{"Flag", "Effect"}, rows)
}

func flagRow(flag *pflag.Flag) []string {
	name := code(strings.TrimSuffix("--"+flag.Name+" "+flag.DefValue, " false"))
	if flag.Shorthand != "" {
		name = code("-"+flag.Shorthand) + ", " + name
	}
	return []string{name, strings.ToUpper(flag.Usage[:1]) + flagName.ReplaceAllStringFunc(flag.Usage[1:], code) + "."}
}
