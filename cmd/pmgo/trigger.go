package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
)

func newTrigger(c *cli) *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "trigger TARGET ACTION [PARAM...]",
		Short: "Run an app's custom action, and print each instance's reply",
		Long: `Run an action that an app has registered with @pm2/io, tx2 or the Go package child,
and print each instance's reply. ` + "`pmgo describe`" + ` lists an app's actions.`,
		Example:           "  pmgo trigger api cache:clear\n  pmgo trigger api log-level debug --timeout 2s",
		Args:              takes(2, -1),
		ValidArgsFunction: c.completeTarget,
		RunE: withDaemon(c.dial, func(ctx context.Context, daemon *client.Client, args []string) error {
			request := &pb.TriggerRequest{Targets: args[:1], Action: args[1], Param: strings.Join(args[2:], " ")}
			return c.trigger(ctx, daemon, request, timeout)
		}),
	}
	cmd.Flags().DurationVar(&timeout, "timeout", 10*time.Second, "how long to wait for the replies")
	return cmd
}

func (c *cli) trigger(ctx context.Context, daemon *client.Client, request *pb.TriggerRequest, timeout time.Duration) error {
	if timeout <= 0 {
		return fmt.Errorf("cannot wait for %s; give --timeout a length such as 30s", timeout)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := c.printReplies(ctx, daemon, request)
	if status.Code(err) == codes.DeadlineExceeded {
		return fmt.Errorf("cannot trigger %q: not every instance replied within %s; it may still be running, so allow more with --timeout", request.Action, timeout)
	}
	return err
}

func (c *cli) printReplies(ctx context.Context, daemon *client.Client, request *pb.TriggerRequest) error {
	stream, err := daemon.Trigger(ctx, request)
	if err != nil {
		return err
	}
	var failed error
	err = client.Each(stream, func(reply *pb.TriggerReply) error {
		from := fmt.Sprintf("[%s:%d:%s]", reply.Name, reply.Id, reply.Namespace)
		if reply.Error != "" {
			failed = exitStatus(c.report(fmt.Errorf("%s %s", from, reply.Error)))
			return nil
		}
		_, err := fmt.Fprintln(c.stdout, ui.Clean(from+"="+reply.Value))
		return err
	})
	if err != nil {
		return err
	}
	return failed
}
