package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"

	"iggybridge/connector"
	"iggybridge/internal/admin"
	"iggybridge/internal/settings"
)

func health(ctx context.Context) error {
	address, err := adminAddress()
	if err == nil {
		err = admin.Healthy(ctx, address)
	}
	if err == nil {
		_, err = fmt.Println("ok")
	}
	return err
}

func status(ctx context.Context) error {
	address, err := adminAddress()
	if err != nil {
		return err
	}
	bridge, err := admin.FetchStatus(ctx, address)
	if err != nil {
		return err
	}
	fmt.Printf("iggybridge %s on %s\n\n", bridge.Version, bridge.Instance)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SINK\tROLE\tREADY\tOP\tHEAD\tNOTE")
	for _, sink := range bridge.Sinks {
		op, note := fmt.Sprint(sink.Op), "-"
		if sink.Role == connector.Standby {
			op, note = "-", "the holder is "+sink.Holder
		} else if sink.Rebuilding != "" {
			note = "rebuilding: " + string(sink.Rebuilding)
		}
		fmt.Fprintf(table, "%s\t%s\t%t\t%s\t%d\t%s\n", sink.Name, sink.Role, sink.Ready, op, sink.HeadOp, cmp.Or(sink.Problem, note))
	}
	if err := table.Flush(); err != nil || bridge.Ready {
		return err
	}
	return errReported
}

func adminAddress() (string, error) {
	address, err := settings.HTTPAddr()
	if err != nil {
		return "", usageError{err}
	} else if address == "" {
		return "", errors.New("BRIDGE_HTTP_ADDR is off, so there is no admin server to ask")
	}
	return address, nil
}
