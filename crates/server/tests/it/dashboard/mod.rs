mod approvals;
mod log;
mod masks;
mod pages;
mod passkeys;
mod sessions;
mod site;
