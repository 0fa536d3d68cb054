mod approvals;
mod log;
mod pages;
mod passkeys;
mod sessions;
mod site;
