mod parts;
mod run;
mod whole;
