package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"jobd/internal/handler"
	"jobd/internal/job"
)

// answer sets the result that the members stand for, and returns the children in a wait.
// The result shares no memory with the line, which may be long.
func (m *members) answer(result *handler.Result) (children string, err error) {
	switch {
	case m.ok == "false":
		*result = m.refusal()
	case m.ok != "true" && (m.ok != "" || m.wait == ""):
		return "", errors.New(handler.Failure(handler.Failed, `the handler's answer needs "ok":true or "ok":false`, text(m.failure)).Error)
	case m.wait == "":
		output := m.result
		if output == "" && m.nullResult {
			output = "null"
		}
		*result = handler.Success([]byte(output[:min(len(output), handler.MaxResult+1)]))
		result.Then = bytesOf(m.then)
		return "", nil
	case m.then != "":
		return "", errors.New(`an answer has both "wait" and "then": give "then" in the answer of the job's last run`)
	default:
		result.Status = handler.Waiting
		if result.Wait, children, err = parseWait(m.wait); err != nil {
			return "", err
		}
	}
	result.State = bytesOf(m.state)
	return children, nil
}

func bytesOf(raw string) []byte {
	if raw == "" {
		return nil
	}
	return []byte(raw)
}

// refusal is the result of "ok":false.
func (m *members) refusal() handler.Result {
	var ignored string
	if m.wait != "" {
		ignored = `ignored "wait" (leave out "ok":false to wait)`
	}
	reason := cmp.Or(strings.TrimSpace(text(m.failure)), `the handler answered "ok":false with no "error"`)
	if m.permanent == "true" {
		return handler.Failure(handler.Rejected, ignored, reason)
	}
	status := handler.Failed
	if m.unavailable == "true" {
		status = handler.Unavailable
	}
	result := handler.Failure(status, ignored, reason)
	if m.retryAfter != "" {
		var err error
		if result.RetryAfter, err = job.ParseDuration(text(m.retryAfter)); err != nil {
			return handler.Failure(status, `ignored "retry_after" (`+err.Error()+")", reason)
		}
	}
	return result
}

const waitExamples = `write "wait":{"for":"30s"}, "wait":{"signal":"approved"} or "wait":{"children":[…]}`

// parseWait returns a wait, and the list of the children that it has inline.
func parseWait(raw string) (w *handler.Wait, children string, err error) {
	if !strings.HasPrefix(raw, "{") {
		return nil, "", fmt.Errorf(`"wait" is %s, not an object: %s`, show(raw), waitExamples)
	}
	w = new(handler.Wait)
	gjson.Parse(raw).ForEach(func(name, value gjson.Result) bool {
		if value.Type == gjson.Null {
			return true
		}
		if err = setWaitMember(w, name.Str, value.Raw); err != nil {
			err = fmt.Errorf(`%q in "wait": %w`, show(name.Str), err)
		} else if name.Str == "children" {
			children = value.Raw
		}
		return err == nil
	})
	if err == nil {
		err = checkWait(w)
	}
	return w, children, err
}

func setWaitMember(w *handler.Wait, name, raw string) (err error) {
	switch name {
	case "for":
		d, err := job.ParseDuration(text(raw))
		w.For = &d
		return err
	case "signal":
		w.Signal, err = job.ParseSignalName([]byte(raw))
	case "children":
		if w.Children = true; !strings.HasPrefix(raw, "[") {
			err = fmt.Errorf(`%s is not a list: write [job, …], or [] for only those that were spawned`, show(raw))
		}
	case "on_child_failure":
		w.OnChildFailure, err = job.ParseFailurePolicy(strings.Clone(text(raw)))
	case "hold":
		if w.Hold = handler.Hold(strings.Clone(text(raw))); w.Hold != handler.HoldQueue && w.Hold != handler.HoldKey {
			err = fmt.Errorf(`%s cannot be held: write "queue" or "key"`, show(raw))
		}
	case "state":
		err = errors.New(`unknown member: put "state" beside "wait", not in it`)
	default:
		err = errors.New(`unknown member: a wait has "for", "hold", "signal", "children" and "on_child_failure"`)
	}
	return err
}

func checkWait(w *handler.Wait) error {
	switch timeOnly := w.Signal == "" && !w.Children; {
	case w.Signal != "" && w.Children:
		return errors.New(`"wait" has both "signal" and "children": wait for one, and for the other in the next run`)
	case w.Hold != "" && !timeOnly:
		return errors.New(`"hold" does not go with "signal" or "children": remove it, or wait only "for" a time`)
	case w.Hold != "" && w.For == nil:
		return errors.New(`"hold" needs a time: write "wait":{"for":"30s","hold":"` + string(w.Hold) + `"}`)
	case w.Hold != "" && *w.For > handler.MaxHold:
		return fmt.Errorf(`"hold" lasts %s at most, and "for" is %s: shorten it, or remove "hold"`,
			job.FormatDuration(handler.MaxHold), job.FormatDuration(*w.For))
	case timeOnly && w.For == nil:
		return errors.New(`"wait" has nothing to wait for: ` + waitExamples)
	case w.OnChildFailure != "" && !w.Children:
		return errors.New(`"on_child_failure" is for a wait with "children": add those, or remove it`)
	}
	return nil
}
