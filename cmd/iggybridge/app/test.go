package app

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"iggybridge/sinks/webhook"
)

func (p Program) testCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "test ROUTE",
		Short: "Send a test event to a route's webhook",
		Long: "Send one sample event, marked as a test, through a webhook's format, body, headers and\n" +
			"signature, and print the answer. It exits with 1 if that is a refusal. It needs no running\n" +
			"bridge, no Iggy and no broker, and moves no checkpoint. The route's filters do not apply.",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: p.completeSink,
		RunE: func(cmd *cobra.Command, args []string) error {
			return p.test(cmd.Context(), args[0])
		},
	}
}

var errNoWebhook = usageError{errors.New("only a webhook can be tested: name a route whose TO is a URL, or use iggybridge check")}

func (p Program) test(ctx context.Context, name string) error {
	if name == "" {
		return errNoWebhook
	}
	s, err := p.load(needs{noIggy: true, noFeed: true, only: name})
	if err != nil {
		return err
	}
	defer s.close()
	hook, ok := s.outputs[0].sink.(*webhook.Sink)
	if !ok {
		return errNoWebhook
	}
	answer, err := hook.SendSample(ctx, s.config.Pipeline.Source)
	if err != nil {
		return err
	}
	fmt.Println(answer)
	return nil
}
