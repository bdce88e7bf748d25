//! The placeholders of a Scenario Outline.

use super::{Attachment, Mistake, Scenario};

/// Refuses a `<word>` that no column fills. In a doc string it may be markup, unless a column is left over.
pub(super) fn check_placeholders(outline: &Scenario, columns: &[String]) -> Result<(), Mistake> {
    let mut texts = vec![(outline.line, outline.name.as_str(), true)];
    for step in outline.steps.iter().filter(|step| !step.in_background) {
        texts.push((step.line, &step.text, false));
        match &step.attachment {
            Attachment::None => {}
            Attachment::Text { text, .. } => texts.push((step.line, text, true)),
            Attachment::Table(rows) => texts.extend(
                rows.iter()
                    .flatten()
                    .map(|cell| (step.line, cell.as_str(), false)),
            ),
        }
    }
    let is_used = |column: &String| {
        texts
            .iter()
            .any(|(_, text, _)| text.contains(&format!("<{column}>")))
    };
    let all_are_used = columns.iter().all(is_used);
    let is_stray = |name: &&str| {
        let is_word = !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "_-".contains(c));
        // Go's templates print these two.
        is_word && !["nil", "none"].contains(name) && !columns.iter().any(|column| column == name)
    };
    for (line, text, _) in texts
        .iter()
        .filter(|(.., is_free_text)| !(*is_free_text && all_are_used))
    {
        if let Some(name) = text
            .split('<')
            .skip(1)
            .filter_map(|piece| Some(piece.split_once('>')?.0))
            .find(is_stray)
        {
            let message = format!(
                "no column of the Examples fills <{name}>: they are {}",
                columns.join(", ")
            );
            return Err(Mistake::new(&outline.file, *line, message));
        }
    }
    Ok(())
}

/// Replaces each `<column>` by the row's cell. Other text in angle brackets stays.
pub(super) fn fill(text: &str, columns: &[String], row: &[String]) -> String {
    let mut pieces = text.split('<');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let placeholder = piece.split_once('>').and_then(|(name, rest)| {
            let column = columns.iter().position(|column| column == name)?;
            Some([row[column].as_str(), rest])
        });
        filled.extend(placeholder.unwrap_or(["<", piece]));
    }
    filled
}
