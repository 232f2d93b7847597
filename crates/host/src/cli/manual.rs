//! The manual page, made from the same definitions as the help.

/// One page, with a part for each command.
pub fn page(command: clap::Command) -> std::io::Result<Vec<u8>> {
    let mut page = Vec::new();
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let whole = clap_mangen::Man::new(command.clone());
    whole.render_title(&mut page)?;
    whole.render_name_section(&mut page)?;
    whole.render_synopsis_section(&mut page)?;
    whole.render_options_section(&mut page)?;
    page.extend_from_slice(b".SH COMMANDS\n");
    for part in command.get_subcommands() {
        let mut text = Vec::new();
        let man = clap_mangen::Man::new(part.clone());
        man.render_synopsis_section(&mut text)?;
        man.render_description_section(&mut text)?;
        man.render_options_section(&mut text)?;
        let body = String::from_utf8_lossy(&text)
            .lines()
            .map(|line| if line.starts_with(".SH") { ".PP" } else { line })
            .collect::<Vec<_>>()
            .join("\n");
        page.extend_from_slice(format!(".SS {}\n{body}\n", part.get_name()).as_bytes());
    }
    whole.render_extra_section(&mut page)?;
    Ok(page)
}
