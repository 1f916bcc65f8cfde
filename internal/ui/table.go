package ui

import "strings"

const gap = 2

// Cell is clean text and its style.
type Cell struct {
	Text  string
	Style Style
}

// Column says how one column of a Table behaves when room is short.
type Column struct {
	Title string
	Right bool
	// Spare ranks the columns that may be left out: the highest goes first,
	// and zero never. One that is empty in every row is always left out.
	Spare int
	// Min is the width to which the column may be cut; zero is never.
	Min int
}

// Table lays out rows of one cell a column.
type Table struct {
	Columns []Column
	Rows    [][]Cell
}

// Render draws the titles and rows within the terminal's width.
func (t *Table) Render(term Terminal) string {
	layout := t.Layout(term.Width)
	var out strings.Builder
	out.Grow((len(t.Rows) + 1) * 2 * layout.total())
	layout.write(&out, term, t.Titles())
	out.WriteByte('\n')
	for _, row := range t.Rows {
		layout.write(&out, term, row)
		out.WriteByte('\n')
	}
	return out.String()
}

// Titles is the heading row.
func (t *Table) Titles() []Cell {
	row := make([]Cell, len(t.Columns))
	for i, column := range t.Columns {
		row[i] = Cell{column.Title, Faint}
	}
	return row
}

// Layout is a width for each column of a table; zero hides the column.
type Layout struct {
	columns []Column
	widths  []int
}

// Layout fits the columns into a width, where zero is no limit.
func (t *Table) Layout(width int) Layout {
	l := Layout{t.Columns, make([]int, len(t.Columns))}
	for _, row := range t.Rows {
		for i, cell := range row {
			l.widths[i] = max(l.widths[i], Width(cell.Text))
		}
	}
	for i, column := range t.Columns {
		if l.widths[i] > 0 || column.Spare == 0 {
			l.widths[i] = max(l.widths[i], Width(column.Title))
		}
	}
	for width > 0 && l.total() > width && (l.dropSpare() || l.narrow(l.total()-width)) {
	}
	return l
}

func (l Layout) total() int {
	total := 0
	for _, width := range l.widths {
		if width > 0 {
			total += width + gap
		}
	}
	return max(total-gap, 0)
}

func (l Layout) dropSpare() bool {
	drop, rank := 0, 0
	for i, column := range l.columns {
		if l.widths[i] > 0 && column.Spare > rank {
			drop, rank = i, column.Spare
		}
	}
	if rank > 0 {
		l.widths[drop] = 0
	}
	return rank > 0
}

func (l Layout) narrow(by int) bool {
	for i, column := range l.columns {
		if column.Min > 0 && l.widths[i] > column.Min {
			l.widths[i] = max(l.widths[i]-by, column.Min)
			return true
		}
	}
	return false
}

// Line draws one row.
func (l Layout) Line(term Terminal, row []Cell) string {
	var out strings.Builder
	l.write(&out, term, row)
	return out.String()
}

// write holds padding back until text follows it, so no line ends in spaces.
func (l Layout) write(out *strings.Builder, term Terminal, row []Cell) {
	owed := 0
	for i, cell := range row {
		width := l.widths[i]
		if width == 0 {
			continue
		}
		text, used := cell.Text, Width(cell.Text)
		if used > width {
			text = Truncate(text, width)
			used = Width(text)
		}
		after := width - used
		if l.columns[i].Right {
			owed, after = owed+after, 0
		}
		if text != "" {
			out.WriteString(spaces(owed))
			out.WriteString(term.Paint(cell.Style, text))
			owed = 0
		}
		owed += after + gap
	}
}

// Stretch widens one column until the layout fills a width.
func (l Layout) Stretch(column, width int) { l.widths[column] += max(width-l.total(), 0) }
