use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::definition::{Definition, Fault, Faults};
use crate::limits;

/// The saga files in a folder, by name. A path to a file is that file.
pub(crate) fn saga_files(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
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
    let (mut definitions, mut faults) = (Vec::new(), Vec::new());
    for (_, outcome) in read_sagas(path)? {
        match outcome {
            Ok(definition) => definitions.push(definition),
            Err(found) => faults.extend(found.0),
        }
    }
    ensure!(faults.is_empty(), Faults(faults));
    Ok(definitions)
}

/// Reads and checks each saga file by itself. Of two sagas with one name, the second is at fault.
pub(crate) fn read_sagas(
    path: &Path,
) -> anyhow::Result<Vec<(PathBuf, Result<Definition, Faults>)>> {
    let mut homes = HashMap::new();
    let read = |file: PathBuf| {
        let name = file.display().to_string();
        let refused = |message: String| Faults(vec![Fault::of_file(&name, message)]);
        let text = read_text(&file).map_err(|error| refused(format!("{error:#}")));
        let outcome = text.and_then(|text| Definition::parse(&name, &text)).and_then(|saga| {
            match homes.entry(saga.name.clone()).or_insert_with(|| name.clone()) {
                first if *first == name => Ok(saga),
                first => Err(refused(format!("saga {} is in {first} too", saga.name))),
            }
        });
        (file, outcome)
    };
    Ok(saga_files(path)?.into_iter().map(read).collect())
}

fn read_text(file: &Path) -> anyhow::Result<String> {
    let size = file.metadata()?.len();
    ensure!(size <= limits::FILE_BYTES as u64, "the file is {size} bytes, over the limit of 1 MiB");
    std::fs::read_to_string(file).context("the file cannot be read as UTF-8 text")
}
