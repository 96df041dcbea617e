//! What is safe to post.
