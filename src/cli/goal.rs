//! The flags that say which failure is meant, and how the compiler is run.
