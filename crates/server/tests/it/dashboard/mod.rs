mod approvals;
mod pages;
mod passkeys;
mod sessions;
mod site;
