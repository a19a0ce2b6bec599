package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commands lists them in the order of the help. Each is in the file of its name.
func (p Program) commands() []*cobra.Command {
	return []*cobra.Command{
		p.runCommand(),
		p.checkCommand(),
		p.testCommand(),
		statusCommand(),
		healthCommand(),
		p.verifyCommand(),
		p.tailCommand(),
		p.logCommand(),
		p.showCommand(),
		p.diffCommand(),
		p.accessCommand(),
		p.exportCommand(),
		skipCommand(),
		p.checkpointCommand(),
		p.versionCommand(),
	}
}

// endsBySignal annotates a command for which a signal is the normal end.
var endsBySignal = map[string]string{"signal": "normal"}

func exitCodeAtSignal(cmd *cobra.Command) int {
	if maps.Equal(cmd.Annotations, endsBySignal) {
		return 0
	}
	return 1
}

// rootCommand runs the bridge, and holds the other commands.
func (p Program) rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	cobra.MousetrapHelpText = "" // or else Windows would refuse a start from Explorer
	root := p.runCommand()
	root.Use = "iggybridge"
	root.Short = ""
	root.Long = "iggybridge follows Apache Iggy's metadata change log into NATS and Kafka.\nWithout a command, it runs the bridge."
	root.Args = noSuchCommand
	root.SuggestionsMinimumDistance = 2
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.AddCommand(p.commands()...)
	p.addHelp(root)
	return root
}

func (p Program) execute(ctx context.Context, args []string) error {
	root := p.rootCommand()
	argumentsAccepted := false
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		argumentsAccepted = true
		context.AfterFunc(ctx, func() { exitAfterGrace(exitCodeAtSignal(cmd)) })
	}
	args = respellFlags(args)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil || argumentsAccepted {
		return err
	}
	if slices.Contains(args, "--help") {
		return cmd.Help()
	}
	return misuse(cmd, err)
}

// respellFlags turns the flags that are not cobra's into those that are.
func respellFlags(args []string) []string {
	respelled := make([]string, len(args))
	for i, arg := range args {
		switch {
		case arg == "-help" || arg == "-h":
			arg = "--help"
		case i == 0 && (arg == "--version" || arg == "-version"):
			arg = "version"
		}
		respelled[i] = arg
	}
	return respelled
}

// misuse replaces an error of cobra's, which would repeat an argument: that may be an address with a password.
func misuse(cmd *cobra.Command, err error) error {
	if _, isOurs := errors.AsType[usageError](err); isOurs {
		return err
	}
	return usageError{fmt.Errorf("%s: the usage is %s, and --help says more", argumentProblem(err), cmd.UseLine())}
}

func argumentProblem(err error) string {
	if missing, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return "--" + missing.GetFlag().Name + " needs a value"
	}
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return "--" + bad.GetFlag().Name + " cannot take that value"
	}
	if _, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return "unknown flag (settings are environment variables)"
	}
	return "wrong arguments"
}

// noSuchCommand refuses any argument, as a command that parent lacks.
func noSuchCommand(parent *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if near := parent.SuggestionsFor(args[0]); len(near) > 0 && args[0] != "" {
		return usageError{fmt.Errorf("unknown command: did you mean %s?", strings.Join(near, " or "))}
	}
	return usageError{errors.New("unknown command or argument: settings are environment variables, and --help lists them with the commands")}
}

// completeSink offers the names that a command's first argument may be.
func (p Program) completeSink(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		s := p.read(needs{noIggy: true})
		defer s.close()
		for _, o := range s.outputs {
			names = append(names, o.name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// argument returns "" for an argument that was left out.
func argument(args []string, i int) string {
	if i >= len(args) {
		return ""
	}
	return args[i]
}
