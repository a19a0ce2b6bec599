package app

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"iggybridge/cmd/iggybridge/app/config"
	"iggybridge/internal/settings"
)

// addHelp makes the program's help list the settings, and keeps "help" from repeating a wrong argument.
func (p Program) addHelp(root *cobra.Command) {
	commandHelp := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		commandHelp(cmd, args)
		if cmd == root {
			fmt.Fprint(cmd.OutOrStdout(), p.settingsHelp())
		}
	})
	root.SetHelpCommand(&cobra.Command{
		Use:   "help [command]",
		Short: "Explain a command, or list the commands and settings",
		RunE: func(_ *cobra.Command, args []string) error {
			topic, rest, _ := root.Find(args) // the root takes any argument
			if err := noSuchCommand(topic, rest); err != nil {
				return err
			}
			return topic.Help()
		},
		ValidArgsFunction: func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
			for _, cmd := range root.Commands() {
				if cmd.IsAvailableCommand() {
					names = append(names, cmd.Name())
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
	})
}

func (p Program) settingsHelp() string {
	var help strings.Builder
	fmt.Fprintf(&help, "\nThe kinds of sink are %s.\n", kindNames(p.Kinds))
	help.WriteString("\nSettings are environment variables. An empty value counts as unset, except in a route's STREAMS and WHERE.\n")
	help.WriteString(settings.Help(config.IggyPrefix, new(config.Iggy)))
	help.WriteString(settings.Help(settings.Prefix, new(config.Bridge)))
	listed := map[string]bool{}
	for _, kind := range p.Kinds {
		if !listed[kind.prefix] {
			listed[kind.prefix] = true
			help.WriteString(settings.Help(kind.prefix, kind.newSettings()))
		}
	}
	help.WriteString(settings.Help(routePrefix+"<NAME>", new(config.Route)))
	return help.String()
}
