package cli

import (
	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"gqtui/ioformats"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/target"
	"gqtui/views"
)

func (a *app) inspect() *cobra.Command {
	return &cobra.Command{
		Use:     "inspect MODEL",
		Short:   "List tensors and metadata, from the headers alone",
		Example: "  gqtui inspect openai-community/gpt2",
		Args:    arguments("MODEL"),
		RunE: func(command *cobra.Command, args []string) error {
			c, err := a.open(command.Context(), args[0], ioformats.Options{Base: a.base, HeadersOnly: true})
			if err != nil {
				return err
			}
			defer c.Close()
			r := storedReport(c)
			r.Metadata = map[string]string{}
			for _, field := range c.Metadata {
				r.Metadata[field.Key] = field.Value
			}
			return a.print(r, func(p *page) {
				r.writeTitle(p)
				a.writeMetadata(p, c)
				r.writeTensors(p)
				r.writeSummary(p)
				if err := c.Runnable(); err != nil {
					p.line("It cannot be prompted: %v", err)
				}
				if err := target.Default.Refusal(c); err != nil {
					p.line("It cannot be exported: %v", err)
				}
			})
		},
	}
}

func (a *app) writeMetadata(p *page, c *checkpoint.Checkpoint) {
	const longestValue = 72
	rows := make([][]string, len(c.Metadata))
	for i, field := range c.Metadata {
		rows[i] = []string{field.Key, views.Safe(field.Value)}
		if !a.log.verbose {
			rows[i][1] = ansi.Truncate(rows[i][1], longestValue, "…")
		}
	}
	p.table([]string{"metadata", "value"}, rows)
}
