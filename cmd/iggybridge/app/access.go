package app

import (
	"github.com/spf13/cobra"

	"iggybridge/internal/history"
)

func (p Program) accessCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "access stream [topic]",
		Short:   "Print who could do what with a stream or topic",
		Long:    "Print who could do what with a stream or a topic at a moment, and through which permission.\n" + momentsHelp,
		Example: "  iggybridge access orders payments --at 2026-03-01",
		Args:    cobra.RangeArgs(1, 2),
	}
	return p.askingAt(cmd, history.Access, new(history.Words))
}
