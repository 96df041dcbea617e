//! Tests of anonymise.
