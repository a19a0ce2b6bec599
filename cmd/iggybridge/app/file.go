package app

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"iggybridge/cmd/iggybridge/app/config"
	"iggybridge/connector/feed"
	"iggybridge/internal/settings"
)

// addFileFlag refuses a second file, which would silently replace the first, and an empty path, which would mean the broker.
func addFileFlag(cmd *cobra.Command) (path func() (string, error)) {
	paths := cmd.Flags().StringArray("file", nil, "read the events in the file at this `path`, as export prints them, rather than a broker")
	return func() (string, error) {
		switch {
		case len(*paths) > 1:
			return "", errors.New("--file takes one file: concatenate them, oldest first")
		case cmd.Flags().Changed("file") && argument(*paths, 0) == "":
			return "", errors.New("--file is empty: name a file, or leave it out to read the broker")
		}
		return argument(*paths, 0), nil
	}
}

// openFile reads the one setting that bears on a file. The others may be wrong, or be another cluster's.
func openFile(path string) (*feed.File, feed.Check, error) {
	var (
		reader settings.Reader
		trust  config.Trust
	)
	reader.Read(settings.Prefix, &trust)
	if err := reader.Err(); err != nil {
		return nil, nil, usageError{err}
	}
	file, err := feed.OpenFile(path)
	if err != nil {
		return nil, nil, usageError{fmt.Errorf("--file cannot be read: %w", err)}
	}
	return file, checkOf(trust), nil
}

// checkOf returns nil without trusted keys.
func checkOf(trust config.Trust) feed.Check {
	if trust.TrustedKeys == nil {
		return nil
	}
	return trust.TrustedKeys.Check
}
