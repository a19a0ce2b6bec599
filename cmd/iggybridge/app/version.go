package app

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
)

// release is the version of this source. A test in deploy holds the chart, the image and the packages to it.
const release = "0.2.0"

func (p Program) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Printf("iggybridge %s (%s, %s/%s)\n", p.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
