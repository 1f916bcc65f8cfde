package ecosystem

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/pmgo/pmgo/app"
)

// evaluationLimit is how long a JavaScript config may run.
const evaluationLimit = 10 * time.Second

//go:embed evaluate.js
var evaluator string

// evaluate has the user's node load the module at path or, with no path, work
// out the expression. It returns the result, and the variables that the code
// put in its environment, as dotenv does.
func (l *Loader) evaluate(ctx context.Context, path, expression string) (config, env *node, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, evaluationLimit,
		fmt.Errorf("it did not finish within %s; look for an endless loop or a promise that never settles", evaluationLimit))
	defer cancel()
	answers, sink, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer answers.Close()
	defer context.AfterFunc(ctx, func() { answers.Close() })()

	cmd := exec.CommandContext(ctx, "node", "-e", evaluator, path)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = l.Dir, l.Environ, []*os.File{sink}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(expression), l.Stderr, l.Stderr
	cmd.WaitDelay = 100 * time.Millisecond
	err = cmd.Start()
	sink.Close()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, nil, errors.New("it is JavaScript, and node is not on PATH; install Node, or write the file as YAML")
	} else if err != nil {
		return nil, nil, err
	}
	text, err := app.ReadText(answers)
	if err != nil && ctx.Err() == nil {
		_ = cmd.Process.Kill()
	}
	_ = cmd.Wait() // The answer tells how it went.
	switch {
	case ctx.Err() != nil:
		return nil, nil, context.Cause(ctx)
	case err != nil:
		return nil, nil, err
	case text == "":
		return nil, nil, fmt.Errorf("node ended (%s) before the file exported anything", cmd.ProcessState)
	}
	answer, err := (&literalParser{rest: text}).value(0)
	if err != nil {
		return nil, nil, fmt.Errorf("its export nests more than %d deep", maxDepth)
	}
	if failure := answer.get("error"); !failure.off() {
		return nil, nil, errors.New(failure.text)
	}
	return answer.get("config"), answer.get("env"), nil
}
