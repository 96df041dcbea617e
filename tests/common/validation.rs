//! Runs a test's Vulkan calls under Khronos's validation layer, and fails it on any message.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::JoinHandle;

use super::{Ran, installed};

const END: &str = "the test is over";

/// Each process truncates the layer's log, so the log is a named pipe that a thread reads.
pub struct Validation {
    path: PathBuf,
    pipe: File,
    reader: Option<JoinHandle<String>>,
}

impl Validation {
    pub fn start(folder: &Path) -> Validation {
        let path = folder.join("validation");
        Ran::of(Command::new("mkfifo").arg(&path)).exits(0);
        let pipe = File::options().read(true).write(true).open(&path).unwrap();
        let lines = BufReader::new(pipe.try_clone().unwrap()).split(b'\n');
        let reader = std::thread::spawn(|| {
            let lines = lines.map(|line| String::from_utf8_lossy(&line.unwrap()).into_owned());
            lines.take_while(|line| !line.ends_with(END)).map(|line| line + "\n").collect()
        });
        Validation { path, pipe, reader: Some(reader) }
    }

    pub fn variables(&self) -> [(&'static str, String); 6] {
        [
            ("VK_LAYER_PATH", installed("validation/layer.json")),
            ("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation".into()),
            ("VK_KHRONOS_VALIDATION_LOG_FILENAME", self.path.display().to_string()),
            ("VK_KHRONOS_VALIDATION_REPORT_FLAGS", "error,warn".into()),
            ("VK_KHRONOS_VALIDATION_VALIDATE_SYNC", "true".into()),
            ("VK_KHRONOS_VALIDATION_CHECK_SHADERS_CACHING", "false".into()),
        ]
    }

    pub fn finish(&mut self) -> String {
        let Some(reader) = self.reader.take() else { return String::new() };
        writeln!(self.pipe, "{END}").unwrap();
        reader.join().unwrap()
    }
}

impl Drop for Validation {
    fn drop(&mut self) {
        let messages = self.finish();
        assert!(messages.is_empty() || std::thread::panicking(), "Vulkan is misused:\n{messages}");
    }
}
