use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use crate::definition::Definition;
use crate::limits;

/// The saga files in a folder, by name. A path to a file is that file.
pub fn saga_files(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.into()]);
    }
    let entries = std::fs::read_dir(path)
        .with_context(|| format!("cannot read the sagas in {}", path.display()))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| {
        let is_yaml = file
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("yaml") || it.eq_ignore_ascii_case("yml"));
        // Editors and archivers leave hidden companions beside a file.
        is_yaml && file.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
    });
    files.sort();
    Ok(files)
}

/// Reads and checks every saga file. The error tells the faults of them all.
pub fn load_sagas(path: &Path) -> anyhow::Result<Vec<Definition>> {
    let (mut definitions, mut faults, mut homes) = (Vec::new(), Vec::new(), HashMap::new());
    for file in saga_files(path)? {
        match load(&file) {
            Ok(definition) => match homes.insert(definition.name.clone(), file.clone()) {
                None => definitions.push(definition),
                Some(first) => faults.push(format!(
                    "{}: saga {} is in {} too",
                    file.display(),
                    definition.name,
                    first.display()
                )),
            },
            Err(fault) => faults.push(format!("{fault:#}")),
        }
    }
    if !faults.is_empty() {
        bail!(faults.join("\n\n"));
    }
    Ok(definitions)
}

fn load(file: &Path) -> anyhow::Result<Definition> {
    let name = file.display().to_string();
    let size = file.metadata().context(name.clone())?.len();
    ensure!(
        size <= limits::FILE_BYTES as u64,
        "{name}: the file is {size} bytes, over the limit of 1 MiB"
    );
    let text = std::fs::read_to_string(file)
        .with_context(|| format!("{name}: cannot be read as UTF-8 text"))?;
    Ok(Definition::parse(&name, &text)?)
}
