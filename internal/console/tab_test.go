package console_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"iggybridge/internal/test/testbed"
)

// A tab is headless Chromium. It fails the test at a dialog, an exception, a
// breach of the content policy, or a request that goes elsewhere or holds the token.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newTab(t *testing.T) tab {
	if os.Getenv("CHROMIUM") == "" {
		t.Skip("set CHROMIUM to the path of Chromium or Chrome")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(os.Getenv("CHROMIUM")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(time.Minute))
	ctx, end := context.WithTimeout(context.Background(), 8*time.Minute)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithListener(func(happening any) {
		switch e := happening.(type) {
		case *page.EventJavascriptDialogOpening:
			t.Errorf("a name ran as a script: %s", e.Message)
			end()
		case *runtime.EventExceptionThrown:
			t.Errorf("the script failed: %v", e.ExceptionDetails)
		case *log.EventEntryAdded:
			if e.Entry.Source == log.EntrySourceSecurity {
				t.Errorf("the browser objects: %s", e.Entry.Text)
			}
		case *network.EventRequestWillBeSent:
			if to := e.Request.URL; !strings.HasPrefix(to, "http://127.0.0.1:") || strings.Contains(to, viewToken) {
				t.Errorf("a request went to %s", to)
			}
		}
	}))
	t.Cleanup(func() { closeTab(); stop(); end() })
	return tab{t, ctx}
}

func (b tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

// await waits until a JavaScript expression is true of a page that has loaded, and so has run its script.
func (b tab) await(expression string) {
	b.t.Helper()
	testbed.Eventually(b.t, expression, func() bool {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("document.readyState == 'complete' && Boolean("+expression+")")) // it fails while a page loads
		return holds
	})
}

func (b tab) awaitText(text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

func (b tab) value(expression string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

func (b tab) emulate(scheme string, width int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, 800))
	media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
		b.t.Fatal(err)
	}
	b.await(fmt.Sprintf(`innerWidth == %d && matchMedia("(prefers-color-scheme: %s)").matches`, width, scheme))
}

func (b tab) moveTo(zone string) {
	b.t.Helper()
	if _, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone}); err != nil {
		b.t.Fatal(err)
	}
}

// step runs a subtest, on which the later ones build.
func (b tab) step(name string, run func(b tab)) {
	if !b.t.Run(name, func(t *testing.T) { run(tab{t, b.ctx}) }) {
		b.t.Fatalf("the page says:\n%s", b.value("document.body.innerText"))
	}
}

// tabTo presses Tab until the focus is on an element that a selector matches.
func (b tab) tabTo(selector string) {
	b.t.Helper()
	for range 25 {
		b.do(chromedp.KeyEvent(kb.Tab))
		if b.value(fmt.Sprintf("document.activeElement.matches(%q)", selector)) == "true" {
			return
		}
	}
	b.t.Fatalf("the keyboard does not reach %s", selector)
}

// keepScreenshot is for looking at the pages, in the folder that SCREENSHOTS names.
func (b tab) keepScreenshot(name string) {
	if folder := os.Getenv("SCREENSHOTS"); folder != "" {
		image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		if err := errors.Join(err, os.WriteFile(filepath.Join(folder, name+".png"), image, 0o644)); err != nil {
			b.t.Fatal(err)
		}
	}
}
