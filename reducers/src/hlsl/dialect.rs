//! Which of the three languages a shader is in. The command says so, and the text is never asked.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    #[default]
    Hlsl,
    Glsl,
    Slang,
}
