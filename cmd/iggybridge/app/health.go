package app

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"iggybridge/cmd/iggybridge/app/config"
	"iggybridge/internal/admin"
	"iggybridge/internal/settings"
)

func healthCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "health",
		Short: "Exit with 0 if the running bridge answers",
		Long:  "Exit with 0 if the running bridge answers, whatever the state of Iggy and the brokers.\nIt needs only BRIDGE_HTTP_ADDR.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			address, err := adminAddress()
			if err != nil {
				return err
			}
			if err := admin.Healthy(cmd.Context(), address); err != nil {
				return err
			}
			_, err = fmt.Println("ok")
			return err
		},
	}
}

func adminAddress() (string, error) {
	var reader settings.Reader
	var v config.Admin
	reader.Read(settings.Prefix, &v)
	if err := reader.Err(); err != nil {
		return "", usageError{err}
	}
	if v.HTTPAddr == "" {
		return "", errors.New("BRIDGE_HTTP_ADDR is off, so there is no admin server to ask")
	}
	return string(v.HTTPAddr), nil
}
