//! Tables and lists as text, Markdown and HTML. Their contents come from other people's files, so
//! all of them are escaped.

#[derive(Clone, Copy)]
pub(super) enum Tone {
    Plain,
    Good,
    Partial,
    Bad,
}

pub(super) struct Cell {
    pub text: String,
    pub tone: Tone,
}

impl Cell {
    pub fn plain(text: impl ToString) -> Self {
        Cell { text: text.to_string(), tone: Tone::Plain }
    }
}

pub(super) enum Block {
    Line(Cell),
    /// Rows of equal length, the first of which is the head.
    Table(Vec<Vec<Cell>>),
    /// The items of a list that is not `open` are details that a page may fold or leave out.
    List {
        title: String,
        items: Vec<String>,
        open: bool,
    },
}

/// Blanks what would break a line or steer a terminal.
pub(super) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn join<T>(items: &[T], separator: &str, show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(separator)
}

pub(super) fn text(blocks: &[Block]) -> String {
    join(blocks, "\n\n", |block| match block {
        Block::Line(cell) => printable(&cell.text),
        Block::List { title, items, .. } => {
            let items = join(items, "", |item| format!("\n  {}", printable(item)));
            format!("{}:{items}", printable(title))
        }
        Block::Table(rows) => {
            let len = |cell: &Cell| cell.text.chars().count();
            let widest = |column: usize| rows.iter().map(|row| len(&row[column])).max();
            let widths: Vec<_> = (0..rows[0].len()).filter_map(widest).collect();
            join(rows, "\n", |row| {
                let padded = |(cell, width): (&Cell, &usize)| {
                    printable(&cell.text) + &" ".repeat(width - len(cell) + 2)
                };
                row.iter().zip(&widths).map(padded).collect::<String>().trim_end().into()
            })
        }
    })
}

pub(super) fn markdown(blocks: &[Block]) -> String {
    // An underscore inside a word, as in `fixed_base`, is no emphasis.
    let escape = |text: &str| {
        let (mut escaped, mut in_word) = (String::new(), false);
        for character in printable(text).chars() {
            if r"\`*[]<>|&~$#".contains(character) || (character == '_' && !in_word) {
                escaped.push('\\');
            }
            escaped.push(character);
            in_word = character.is_alphanumeric();
        }
        escaped
    };
    join(blocks, "\n\n", |block| match block {
        Block::Line(cell) => escape(&cell.text),
        Block::List { title, open: false, .. } => escape(title) + ".",
        Block::List { title, items, .. } => {
            format!(
                "{}:\n{}",
                escape(title),
                join(items, "", |item| format!("\n- {}", escape(item)))
            )
        }
        Block::Table(rows) => {
            let line = |row: &Vec<Cell>| format!("| {} |", join(row, " | ", |c| escape(&c.text)));
            let rule = "|---".repeat(rows[0].len());
            format!("{}\n{rule}|\n{}", line(&rows[0]), join(&rows[1..], "\n", line))
        }
    })
}

const STYLE: &str = "\
:root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif; margin: 2em }
table { border-collapse: collapse; margin: 1.5em 0 }
th, td { border: 1px solid #8886; padding: .25em .7em; text-align: left }
li { font-family: ui-monospace, monospace; overflow-wrap: anywhere }
p { padding: .25em .7em }
.good { background: #2a43 }
.partial { background: #ea04 }
.bad { background: #e225; font-weight: bold }";

pub(super) fn html(title: &str, blocks: &[Block]) -> String {
    let escape = |text: &str| {
        let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;")];
        entities.iter().fold(printable(text), |text, &(from, to)| text.replace(from, to))
    };
    let element = |tag: &str, cell: &Cell| {
        let class = match cell.tone {
            Tone::Plain => "",
            Tone::Good => " class=\"good\"",
            Tone::Partial => " class=\"partial\"",
            Tone::Bad => " class=\"bad\"",
        };
        format!("<{tag}{class}>{}</{tag}>", escape(&cell.text))
    };
    let body = join(blocks, "\n", |block| match block {
        Block::Line(cell) => element("p", cell),
        Block::List { title, items, open } => format!(
            "<details{}><summary>{}</summary><ul>\n{}\n</ul></details>",
            if *open { " open" } else { "" },
            escape(title),
            join(items, "\n", |item| format!("<li>{}</li>", escape(item)))
        ),
        Block::Table(rows) => {
            let line =
                |tag, row: &[Cell]| format!("<tr>{}</tr>", join(row, "", |c| element(tag, c)));
            let body = join(&rows[1..], "\n", |row| line("td", row));
            format!("<table>\n{}\n{body}\n</table>", line("th", &rows[0]))
        }
    });
    let title = escape(title);
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <title>{title}</title>\n<style>\n{STYLE}\n</style>\n</head>\n\
         <body>\n<h1>{title}</h1>\n{body}\n</body>\n</html>"
    )
}
