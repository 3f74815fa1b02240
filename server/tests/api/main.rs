//! The product through its public API: the real binary, databases, containers and CLIs, with the
//! scripted model as the only stand-in.

#[macro_use]
mod support;

mod accounts;
mod apps;
mod audit;
mod authorization;
mod backups;
mod bad_input;
mod checkpoints;
mod client;
mod commands;
mod contract;
mod conversation;
mod crashes;
mod decisions;
mod files;
mod forks;
mod gateway;
mod git;
mod github;
mod guardrails;
mod lifecycle;
mod limits;
mod logins;
mod mail;
mod manual;
mod members;
mod migration;
mod network;
mod oauth;
mod operations;
mod permissions;
mod previews;
mod projects;
mod providers;
mod push;
mod regions;
mod resets;
mod restarts;
mod roles;
mod sandboxes;
mod search;
mod servers;
mod shared_state;
mod single_sign_on;
mod streams;
mod terminals;
mod text;
mod threads;
mod translation;
mod usage_limits;
mod webhooks;
