package protocol

const (
	// leftOut stands in an outline for a value of more than maxOutlined bytes.
	leftOut     = `"(left out of a line that is too long)"`
	maxOutlined = 8 << 10
	maxOutline  = 256 << 10
)

// nesting follows the brackets and strings of text that may be JSON. It checks nothing.
type nesting struct {
	depth             int
	inString, escaped bool
}

func (n *nesting) step(c byte) {
	switch {
	case n.escaped:
		n.escaped = false
	case n.inString:
		n.inString, n.escaped = c != '"', c == '\\'
	case c == '{' || c == '[':
		n.depth++
	case n.depth == 0:
	case c == '}' || c == ']':
		n.depth--
	case c == '"':
		n.inString = true
	}
}

// inValue reports whether the text is within a string, a list or an object in the outermost one.
func (n *nesting) inValue() bool { return n.depth > 1 || n.inString }

// outline is a short form of a line of any length. It keeps every member of the outermost
// object, wherever in the line that is, so that none can be lost behind a long value.
type outline struct {
	nesting
	text []byte
	// start is where the present value starts in text, and size is how many bytes it has had.
	start, size int
}

func (o *outline) add(part []byte) {
	for _, c := range part {
		wasInValue, wasOutside := o.inValue(), o.depth == 0
		o.step(c)
		if !wasInValue {
			o.start, o.size = len(o.text), 0
		}
		switch o.size++; {
		case o.size == maxOutlined+1:
			o.text = append(o.text[:o.start], leftOut...)
		case o.size > maxOutlined, len(o.text) >= maxOutline:
		case wasOutside && o.depth == 0 && len(o.text) > 0 && o.text[len(o.text)-1] != '}':
			// One byte is enough to show that there is stray text.
		case c > ' ' || o.inString:
			o.text = append(o.text, c)
		}
	}
}
