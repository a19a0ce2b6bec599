package app

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"iggybridge/cmd/iggybridge/app/config"
	"iggybridge/internal/admin"
	"iggybridge/internal/settings"
)

func skipCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "skip ROUTE",
		Short: "Pass over the event at which a route is held",
		Long: "Ask the running bridge to pass over the oldest event that a held route has not delivered.\n" +
			"The route sends a gap in its place, and goes on. It exits with 1 if the route is not held,\n" +
			"and needs only BRIDGE_HTTP_ADDR and BRIDGE_ADMIN_TOKEN.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return skip(cmd.Context(), args[0]) },
	}
}

func skip(ctx context.Context, route string) error {
	address, err := adminAddress()
	if err != nil {
		return err
	}
	token, err := adminToken()
	if err != nil {
		return usageError{err}
	}
	answer, err := admin.Skip(ctx, address, token, route)
	if err != nil {
		return err
	}
	_, err = fmt.Println(answer)
	return err
}

func adminToken() (string, error) {
	var reader settings.Reader
	var v config.Operator
	reader.Read(settings.Prefix, &v)
	if err := reader.Err(); err != nil {
		return "", err
	}
	if !v.AdminToken.IsSet() {
		return "", errors.New("BRIDGE_ADMIN_TOKEN is not set: give this command and the running bridge the same one")
	}
	return settings.ReadTrimmed(v.AdminToken)
}
